//go:build !linux

package cli

// unread is false, since only Linux tells a pipe's writer how much it holds.
func (destination) unread() bool { return false }
