package master

import (
	"fmt"

	"github.com/prometheus/procfs"
)

const traceable = true

// clientPorts returns the rank behind each local port from which one of the processes is connected to a port.
func clientPorts(ranks map[int]int, server int) map[uint16]int {
	byPort, bySocket := map[uint16]int{}, map[string]uint16{}
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return byPort
	}
	v4, _ := system.NetTCP()  //nolint:staticcheck // netlink is faster, but this is read once for each client
	v6, _ := system.NetTCP6() //nolint:staticcheck // either family may be off
	for _, socket := range append(v4, v6...) {
		if socket.RemPort == uint64(server) {
			bySocket[fmt.Sprintf("socket:[%d]", socket.Inode)] = uint16(socket.LocalPort)
		}
	}
	for pid, rank := range ranks {
		process, err := system.Proc(pid)
		if err != nil {
			continue
		}
		targets, _ := process.FileDescriptorTargets() // it may have gone
		for _, target := range targets {
			if port, found := bySocket[target]; found {
				byPort[port] = rank
			}
		}
	}
	return byPort
}
