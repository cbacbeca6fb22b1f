package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/worker"
)

const (
	// The launchers of a generation meet at startPoint, and rank 0 leaves its address under rootKey.
	startPoint = "dfnode-run/start"
	rootKey    = "dfnode-run/root"
	// maxTFProcesses keeps TF_CONFIG, which lists them all, within what Linux allows a variable.
	maxTFProcesses = 2048
	maxTFBytes     = 120 << 10
	refusalPause   = 500 * time.Millisecond
)

// attempt is a task's part in one generation.
type attempt struct {
	*launcher
	client.Placement
	status             client.TaskStatus
	rootHost, rootPort string
	tfCluster          map[string][]string // nil if the job is too large for TF_CONFIG
	dir                string              // for the files that the processes are told of
	services           []Running
}

// prepare returns when every member is ready, and so has stopped its processes of the generation
// before. Ports are fresh each time, so nothing reaches an old process by mistake.
func (l *launcher) prepare(g *worker.Generation) (_ *attempt, err error) {
	ctx, cancel := context.WithCancel(g.Context())
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	a := &attempt{launcher: l, Placement: g.Placement, status: l.task.Status()}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	if a.dir, err = os.MkdirTemp("", "dfnode-run-"); err != nil {
		return nil, err
	}
	for _, start := range l.Services {
		service, err := start(ctx, g)
		if err != nil {
			return nil, err
		}
		a.services = append(a.services, service)
	}
	addresses, release, err := reservePorts(l.Worker.Task.Addresses[0], 1+l.Worker.Task.Processes)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := a.meet(ctx, g, addresses[0], addresses[1:]); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *attempt) meet(ctx context.Context, g *worker.Generation, ifRoot string, own []string) error {
	if g.World.Rank == 0 {
		if _, err := admitted(ctx, a.Logger, func() ([]byte, error) { return offerRoot(ctx, g, ifRoot) }); err != nil {
			return err
		}
	}
	value, _ := json.Marshal(own) // only strings
	round, err := admitted(ctx, a.Logger, func() (uint64, error) { return g.SyncPoint(startPoint).Contribute(ctx, a.task.Name(), value) })
	if err != nil {
		return err
	}
	root, err := admitted(ctx, a.Logger, func() ([]byte, error) { return findRoot(ctx, g, ifRoot) })
	if err != nil {
		return err
	}
	if a.rootHost, a.rootPort, err = net.SplitHostPort(string(root)); err != nil || g.World.Processes > maxTFProcesses {
		return err
	}
	parties, err := g.SyncPoint(startPoint).Values(ctx, round)
	if err != nil {
		return err
	}
	roster, err := g.Roster(ctx)
	a.tfCluster = tfCluster(roster, parties)
	return err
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

// tfCluster lists the address of each process by role. One that the job declares wins.
func tfCluster(roster client.Roster, parties []client.Party) map[string][]string {
	reserved := map[string][]byte{}
	for _, party := range parties {
		reserved[party.ID] = party.Value
	}
	cluster, size := map[string][]string{}, 0
	for _, member := range roster.Members {
		var addresses []string
		if json.Unmarshal(reserved[member.Name], &addresses) != nil || len(addresses) == 0 {
			return nil // not a launcher
		}
		if len(member.Addresses) > 1 { // the job's, and then the launcher's own host
			addresses[0] = member.Addresses[0]
		}
		cluster[member.Role] = append(cluster[member.Role], addresses...)
		size += len(reserved[member.Name])
	}
	if size > maxTFBytes {
		return nil
	}
	return cluster
}

// reservePorts holds free ports until release is called.
func reservePorts(host string, count int) (addresses []string, release func(), err error) {
	var listeners []net.Listener
	release = func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
	for bind := host; len(listeners) < count; {
		listener, err := net.Listen("tcp", net.JoinHostPort(bind, "0"))
		if err != nil && bind != "127.0.0.1" { // the host may be known only from outside
			bind = "127.0.0.1"
			continue
		} else if err != nil {
			release()
			return nil, nil, fmt.Errorf("finding a free port: %w", err)
		}
		listeners = append(listeners, listener)
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	}
	return addresses, release, nil
}

func (a *attempt) processes() []Process {
	processes := make([]Process, a.Worker.Task.Processes)
	for i := range processes {
		processes[i] = Process{Index: i, Rank: a.World.FirstProcess + i, LocalRank: a.Local.FirstProcess + i, RoleRank: a.Role.FirstProcess + i}
	}
	return processes
}

func (a *attempt) drainFile() string { return filepath.Join(a.dir, "draining") }

func (a *attempt) close() {
	for _, service := range a.services {
		service.Close()
	}
	_ = os.RemoveAll(a.dir)
}
