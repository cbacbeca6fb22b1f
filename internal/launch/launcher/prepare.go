package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/worker"
)

const (
	// The launchers of a generation meet at startPoint, and rank 0 leaves its address under rootKey.
	startPoint   = "dfnode-run/start"
	rootKey      = "dfnode-run/root"
	refusalPause = 500 * time.Millisecond
)

// prepare returns when every member is ready, and so has stopped its processes of the generation
// before. Ports are fresh each time, so nothing reaches an old process by mistake.
func (l *launcher) prepare(g *worker.Generation) (_ *attempt, err error) {
	ctx, cancel := context.WithCancel(g.Context())
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	a := &attempt{launcher: l, number: l.attempts, status: l.task.Status(), saved: make(chan struct{}), stop: func() {}}
	a.Member = Member{g, l.Client, l.Worker.Task.Addresses[0], l.Worker.Task.Processes, l.recoverable, l.InProcess}
	if a.dir, err = host.NewWorkdir(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	for _, start := range l.Services {
		service, err := admitted(ctx, l.Logger, func() (Running, error) { return start(ctx, a.Member) })
		if err != nil {
			return nil, err
		}
		a.services = append(a.services, service)
	}
	if err := a.meet(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *attempt) meet(ctx context.Context) error {
	g, point := a.Generation, a.SyncPoint(startPoint)
	ifRoot, own, release, err := a.reservePorts(ctx)
	defer release()
	if err != nil {
		return err
	}
	if a.World.Rank == 0 {
		if _, err := admitted(ctx, a.Logger, func() ([]byte, error) { return offerRoot(ctx, g, ifRoot) }); err != nil {
			return err
		}
	}
	if err := a.declareDevices(ctx); err != nil {
		return err
	}
	value, _ := json.Marshal(own) // only strings
	round, err := admitted(ctx, a.Logger, func() (uint64, error) { return point.Contribute(ctx, a.task.Name(), value) })
	if err != nil {
		return err
	}
	root, err := admitted(ctx, a.Logger, func() ([]byte, error) { return findRoot(ctx, g, ifRoot) })
	if err != nil {
		return err
	}
	a.rootHost, a.rootPort, err = net.SplitHostPort(string(root))
	return cmp.Or(err, a.countSharers(ctx), a.describeTFCluster(ctx, round))
}

// admitted repeats a call for as long as a limit refuses it. That is no failure of the command.
func admitted[T any](ctx context.Context, logger *slog.Logger, call func() (T, error)) (T, error) {
	for warned := false; ; warned = true {
		result, err := call()
		if !errors.Is(err, client.ErrLimit) {
			return result, err
		}
		if !warned {
			logger.Warn("waiting for room in the cluster before starting the command", "cause", err)
		}
		if !wait.About(ctx, refusalPause) {
			return result, err
		}
	}
}

// offerRoot returns the first address to have been offered.
func offerRoot(ctx context.Context, g *worker.Generation, address string) ([]byte, error) {
	result, err := g.Store().Do(ctx, client.StoreOperation{Action: client.OpCompareAndSet, Key: rootKey, Value: []byte(address)})
	return result.Value, err
}

// findRoot follows the meeting. A recoverable job may have gone on without rank 0, and another task then stands in.
func findRoot(ctx context.Context, g *worker.Generation, own string) ([]byte, error) {
	entries, err := g.Store().Read(ctx, []string{rootKey})
	switch {
	case err != nil:
		return nil, err
	case entries[0].Found:
		return entries[0].Value, nil
	}
	return offerRoot(ctx, g, own)
}

// reservePorts holds one port for the task and one for each process, until release is called.
func (a *attempt) reservePorts(ctx context.Context) (ifRoot string, own []string, release func(), err error) {
	var listeners []net.Listener
	release = func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
	bind := "127.0.0.1" // the host may be known only from outside
	if _, ip, _ := host.Resolve(ctx, a.Address); ip.IsValid() {
		bind = ip.String()
	}
	for i := range 1 + a.Processes {
		var listener net.Listener
		if i == 0 && a.World.Rank == 0 {
			listener, err = host.Listen(bind, a.RootPort)
		} else {
			listener, err = net.Listen("tcp", net.JoinHostPort(bind, "0"))
		}
		if err != nil {
			return "", nil, release, fmt.Errorf("finding a free port: %w", err)
		}
		listeners, own = append(listeners, listener), append(own, net.JoinHostPort(a.Address, host.Port(listener)))
	}
	return own[0], own[1:], release, nil
}
