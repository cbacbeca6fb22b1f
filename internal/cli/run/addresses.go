package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// resolvePatience bounds the lookup of --advertise.
const resolvePatience = 15 * time.Second

// checkAddresses refuses what would otherwise fail only once a generation has started.
func (f *runFlags) checkAddresses(ctx context.Context) (err error) {
	bind := "127.0.0.1"
	if f.advertise != "" {
		if bind, err = f.checkAdvertised(ctx); err != nil {
			return fault.Invalid.Errorf("--advertise %.300q: %v", f.advertise, err)
		}
	}
	if f.masterPort == 0 {
		return nil
	}
	// It is not held, since the tasks of one host may all name it.
	listener, err := host.Listen(bind, int(f.masterPort))
	if err != nil && (!errors.Is(err, syscall.EADDRINUSE) || f.mustBeRoot()) {
		return fault.Invalid.Errorf("--master-port: %v", err)
	} else if err != nil {
		return nil
	}
	return listener.Close()
}

func (f *runFlags) mustBeRoot() bool {
	rank := f.Worker.Task.Rank
	return f.size.most == 1 || rank != nil && *rank == 0
}

// checkAdvertised returns an address of this host that stands for it. Fixed ports declare that it is known
// only from outside.
func (f *runFlags) checkAdvertised(ctx context.Context) (bind string, err error) {
	name, err := host.Parse(f.advertise)
	if err != nil {
		return "", err
	}
	f.advertise = name
	ctx, cancel := context.WithTimeout(ctx, resolvePatience)
	defer cancel()
	switch _, own, err := host.Resolve(ctx, name); {
	case own.IsValid():
		return own.String(), nil
	case f.masterPort != 0 || f.Worker.GossipListen != "" || err == nil && host.LeadsHere(name):
		return "127.0.0.1", nil
	default:
		return "", fmt.Errorf("%w; if only other hosts know it, as behind NAT, add --master-port", cmp.Or(err, errors.New("it is no address of this host")))
	}
}

// chooseAddresses opens no port to the network unless a flag names an address.
func (f *runFlags) chooseAddresses() {
	w := &f.Worker
	address := f.advertise
	if address == "" {
		address = host.Towards(f.Endpoints)
	}
	w.Task.Addresses = []string{address}
	listenHost, _, _ := net.SplitHostPort(w.GossipListen)
	switch {
	case w.HeartbeatsOnly:
	case w.GossipListen == "" && f.advertise == "" && !net.ParseIP(address).IsLoopback():
		w.HeartbeatsOnly = true
		f.Logger.Warn("gossip needs --advertise, so heartbeats take over", "address", address)
	case w.GossipListen == "":
		w.GossipListen = address
	case net.ParseIP(cmp.Or(listenHost, strings.Trim(w.GossipListen, "[]"))).IsUnspecified() || strings.HasPrefix(w.GossipListen, ":"):
		w.GossipAdvertise = cmp.Or(w.GossipAdvertise, address)
	}
}
