package run

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/transport"
)

const (
	// A node needs four ports in a row, and only the first is known to be free.
	standaloneAttempts = 20
	// standaloneElection is short, since a cluster of one waits that long before it leads.
	standaloneElection = 50 * time.Millisecond
)

// startStandalone runs a cluster of one in this process, on loopback and a temporary directory.
func startStandalone() (address string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "dfnode-standalone-")
	if err != nil {
		return "", nil, err
	}
	for range standaloneAttempts {
		var server *transport.Server
		if address, err = freeAddress(); err == nil {
			server, err = transport.Start(cluster.Config{Name: "standalone", DataDir: dir, Listen: address, ElectionTimeout: standaloneElection})
		}
		if err == nil {
			return address, func() { _, _ = server.Close(), os.RemoveAll(dir) }, nil
		}
	}
	return "", nil, errors.Join(err, os.RemoveAll(dir))
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
