package run

import (
	"net"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/launch/launcher"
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
	dir, err := host.NewWorkdir()
	if err != nil {
		return "", nil, err
	}
	for range standaloneAttempts {
		var server *transport.Server
		if address, err = freeAddress(); err == nil {
			server, err = transport.Start(cluster.Config{Name: "standalone", DataDir: dir.Path("data"), Listen: address, ElectionTimeout: standaloneElection})
		}
		if err == nil {
			return address, func() {
				_ = server.Close()
				dir.Remove()
			}, nil
		}
	}
	dir.Remove()
	return "", nil, err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (f *runFlags) runStandalone() error {
	address, stop, err := startStandalone()
	if err != nil {
		return err
	}
	defer stop()
	f.Endpoints = []string{address}
	if f.Client, err = client.New(f.Endpoints); err != nil {
		return err
	}
	defer f.Client.Close()
	f.Worker.HeartbeatsOnly = true // the task cannot outlive its cluster, nor the other way round
	f.chooseAddresses()
	return launcher.Run(f.Config)
}
