// Package freeport finds out whether an address can be bound, and leaves it so.
package freeport

import (
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
)

// Check binds an address on "tcp" or "udp", and lets it go again.
func Check(network, address string) (err error) {
	// A child forked meanwhile would hold the socket until its exec. On other systems package net takes
	// this lock itself, and taking it twice can deadlock.
	if runtime.GOOS == "linux" {
		// Package os forks once without the lock, to try out pidfds. This gets that over with.
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			_ = self.Release()
		}
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	var socket io.Closer
	if network == "udp" {
		socket, err = net.ListenPacket(network, address)
	} else {
		socket, err = net.Listen(network, address)
	}
	if err != nil {
		return err
	}
	return socket.Close()
}
