// Package gateway puts the servers of PyTorch's and JAX's protocols beside the processes that a
// launcher starts, and watches those for a hang.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/gateway/master"
	"github.com/dfnode/dfnode/internal/launch/gateway/tcpstore"
	"github.com/dfnode/dfnode/internal/launch/gateway/xla"
	"github.com/dfnode/dfnode/internal/launch/host"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	loopback = "127.0.0.1"
	// discretion outlasts the launcher's report of a process that has died, so that the peers which
	// JAX then ends are not taken for the first to fail.
	discretion = 2 * time.Second
	// deleteTimeout bounds the attempt to delete a job that would expire anyway.
	deleteTimeout = time.Second
)

// Config describes the gateways of a task.
type Config struct {
	// HeartbeatTimeout is for JAX; see [xla.Config].
	HeartbeatTimeout time.Duration
	// MasterPort is where rank 0 serves PyTorch's store, or zero for a free port.
	MasterPort int
	// Disabled leaves PyTorch and JAX to rank 0, so that only ProgressFile is watched.
	Disabled bool
	// HangTimeout, unless it is zero, is how long ProgressFile may stay as it is. Without that file it
	// is how long a process may wait at its gateway.
	HangTimeout  time.Duration
	ProgressFile string
	Logger       *slog.Logger
}

// gateways serve a task's processes for one generation.
type gateways struct {
	Config
	launcher.Member
	// records has one for each process, and untraced is for the clients that cannot be traced to one.
	records   []*activity.Process
	untraced  activity.Process
	processes atomic.Pointer[launcher.Processes]
	// masters has the MASTER_ADDR and MASTER_PORT of each process.
	masters []string

	// PyTorch's store is in rank 0's memory, unless the job must outlive that task.
	master     *master.Server
	links      []*master.Link
	replicated *tcpstore.Server

	jax     *xla.Server
	jaxPort string
}

// Start is a [launcher.Service].
func (c Config) Start(ctx context.Context, member launcher.Member) (launcher.Running, error) {
	g := &gateways{Config: c, Member: member}
	for i := range member.Processes {
		g.records = append(g.records, &activity.Process{Rank: g.World.FirstProcess + i})
	}
	startTorch := g.joinMaster
	if g.Recoverable {
		startTorch = g.serveReplicated
	}
	err := startTorch(ctx)
	if err == nil && !c.Disabled {
		err = g.serveJAX()
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// serveReplicated gives each process a port of its own, since the protocol does not say who calls.
func (g *gateways) serveReplicated(context.Context) error {
	if g.Disabled {
		return nil
	}
	g.replicated = tcpstore.New(g.Client, g.Task().Job().Name(), g.Placement.Generation, g.Logger)
	for _, record := range g.records {
		listener, _, err := freePort()
		if err != nil {
			return err
		}
		g.masters = append(g.masters, listener.Addr().String())
		g.replicated.Serve(listener, record)
	}
	return nil
}

func (g *gateways) serveJAX() error {
	listener, port, err := freePort()
	if err != nil {
		return err
	}
	byRank := map[int]*activity.Process{}
	for _, record := range g.records {
		byRank[record.Rank] = record
	}
	g.jaxPort, g.jax = port, xla.Serve(listener, xla.Config{
		Client: g.Client, Job: jaxJob(g.Task().Job().Name(), g.Placement.Generation), Size: g.World.Processes,
		HeartbeatTimeout: g.HeartbeatTimeout, Recoverable: g.Recoverable, Records: byRank, Discretion: discretion,
		Draining: g.Draining(), Over: g.Context().Done(), Failing: g.failing, Logger: g.Logger,
	})
	return nil
}

func (g *gateways) failing(rank int) bool {
	processes := g.processes.Load()
	return processes != nil && (*processes).Failing(rank)
}

func freePort() (net.Listener, string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, "", fmt.Errorf("starting a gateway: %w", err)
	}
	return listener, host.Port(listener), nil
}

// jaxJob names the job whose tasks are the JAX processes of a generation, which is unique in the cluster.
func jaxJob(job string, generation uint64) string {
	return wire.Suffixed(job, fmt.Sprint("/jax-", generation))
}

func (g *gateways) Watch(ctx context.Context, processes launcher.Processes) {
	g.processes.Store(&processes)
	var watching sync.WaitGroup
	defer watching.Wait()
	if !g.Disabled {
		watching.Go(func() { activity.Publish(ctx, g.Store(), g.Task().Name(), g.interval(), g.records...) })
	}
	if len(g.links) > 0 {
		watching.Go(func() { g.followMaster(ctx, processes) })
	}
	g.watchForHang(ctx)
}

// interval is the time between looks at the processes.
func (g *gateways) interval() time.Duration {
	if g.HangTimeout == 0 {
		return activity.Interval
	}
	return max(min(activity.Interval, g.HangTimeout/looks), time.Millisecond)
}

func (g *gateways) Busy() bool { return g.master != nil && g.master.Busy() }

func (g *gateways) Close() {
	g.closeLinks()
	if g.master != nil {
		g.master.Close()
	}
	if g.replicated != nil {
		g.replicated.Close()
	}
	if g.jax == nil {
		return
	}
	if g.jax.Close(); g.jax.Used() {
		ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
		defer cancel()
		// Unless the generation is over for everyone, this fails for all but the last task to get here.
		cause := context.Cause(g.Context())
		_ = g.Client.Job(g.jax.Job).Delete(ctx, client.DeleteJobOptions{Force: cause != nil && !errors.Is(cause, client.ErrEvicted)})
	}
}
