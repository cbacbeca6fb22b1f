//go:build !linux

package master

// traceable is unset where nothing says which process has a socket.
const traceable = false

func clientPorts(map[int]int, int) map[uint16]int { return map[uint16]int{} }
