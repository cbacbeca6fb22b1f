// Package gateway puts the servers of PyTorch's and JAX's protocols beside the processes that a
// launcher starts, and watches those for a hang.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/gateway/tcpstore"
	"github.com/dfnode/dfnode/internal/launch/gateway/xla"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/worker"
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
	// Processes is how many the task runs.
	Processes int
	// HeartbeatTimeout and Recoverable are for JAX; see [xla.Config].
	HeartbeatTimeout time.Duration
	Recoverable      bool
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
	client     *client.Client
	generation *worker.Generation
	records    []*activity.Process

	torch      *tcpstore.Server
	torchPorts []string
	jax        *xla.Server
	jaxPort    string

	stop     context.CancelFunc
	watch    func() // starts the watch for a hang, once
	watching sync.WaitGroup
}

// Start serves a generation's processes through a client of the cluster.
func (c Config) Start(cluster *client.Client, generation *worker.Generation) (launcher.Running, error) {
	g := &gateways{Config: c, client: cluster, generation: generation}
	var ctx context.Context
	ctx, g.stop = context.WithCancel(generation.Context())
	g.watch = sync.OnceFunc(func() { g.watching.Go(func() { g.watchForHang(ctx) }) })
	if c.Disabled {
		return g, nil
	}
	if err := g.listen(); err != nil {
		g.Close()
		return nil, fmt.Errorf("starting the gateways: %w", err)
	}
	g.watching.Go(func() { activity.Publish(ctx, generation.Store(), generation.Task().Name(), g.records...) })
	return g, nil
}

// listen gives each process a TCPStore port of its own, since that protocol does not say who calls.
func (g *gateways) listen() error {
	job, byRank := g.generation.Task().Job(), map[int]*activity.Process{}
	g.torch = tcpstore.New(g.client, job.Name(), g.generation.Generation, g.Logger)
	for i := range g.Processes {
		listener, port, err := freePort()
		if err != nil {
			return err
		}
		record := &activity.Process{Rank: g.generation.World.FirstProcess + i}
		g.records, g.torchPorts, byRank[record.Rank] = append(g.records, record), append(g.torchPorts, port), record
		g.torch.Serve(listener, record)
	}
	listener, port, err := freePort()
	if err != nil {
		return err
	}
	g.jaxPort, g.jax = port, xla.Serve(listener, xla.Config{
		Client: g.client, Job: jaxJob(job.Name(), g.generation.Generation), Size: g.generation.World.Processes,
		HeartbeatTimeout: g.HeartbeatTimeout, Recoverable: g.Recoverable,
		Records: byRank, Discretion: discretion, Draining: g.generation.Draining(), Logger: g.Logger,
	})
	return nil
}

func freePort() (net.Listener, string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, "", err
	}
	return listener, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

// jaxJob names the job whose tasks are the JAX processes of a generation, which is unique in the cluster.
func jaxJob(job string, generation uint64) string {
	return wire.Suffixed(job, fmt.Sprint("/jax-", generation))
}

// Env is asked for as the process starts, so that is when the watch for a hang begins.
func (g *gateways) Env(p launcher.Process) (env []string) {
	g.watch()
	if g.ProgressFile != "" {
		env = append(env, "DFNODE_PROGRESS_FILE="+g.ProgressFile)
	}
	if g.Disabled {
		return env
	}
	env = append(env,
		"MASTER_ADDR="+loopback, "MASTER_PORT="+g.torchPorts[p.Index], "TORCHELASTIC_USE_AGENT_STORE=True",
		"JAX_COORDINATOR_ADDRESS="+loopback+":"+g.jaxPort,
		"JAX_COORDINATOR_BIND_ADDRESS="+loopback+":0", // for the coordinator that process 0 starts regardless
	)
	if _, set := os.LookupEnv("GLOO_ENABLE_STORE_V2_API"); !set { // or gloo asks for each peer's address in turn
		env = append(env, "GLOO_ENABLE_STORE_V2_API=1")
	}
	if _, set := os.LookupEnv("JAX_LOCAL_DEVICE_IDS"); !set && g.generation.Local.Processes > 1 {
		env = append(env, "JAX_LOCAL_DEVICE_IDS="+strconv.Itoa(p.LocalRank))
	}
	if os.Getenv("SLURM_PROCID") != "" { // where a bare jax.distributed.initialize() looks
		env = append(env, "SLURM_PROCID="+strconv.Itoa(p.Rank), "SLURM_LOCALID="+strconv.Itoa(p.LocalRank),
			"SLURM_NTASKS="+strconv.Itoa(g.generation.World.Processes))
	}
	if cmp.Or(os.Getenv("grpc_proxy"), os.Getenv("https_proxy"), os.Getenv("http_proxy")) != "" { // or gRPC uses it for loopback too
		exempt := cmp.Or(os.Getenv("no_grpc_proxy"), os.Getenv("no_proxy"))
		env = append(env, "no_grpc_proxy="+strings.TrimPrefix(exempt+","+loopback, ","))
	}
	return env
}

func (g *gateways) Close() {
	g.stop()
	g.watching.Wait()
	if g.torch != nil {
		g.torch.Close()
	}
	if g.jax == nil {
		return
	}
	if g.jax.Close(); g.jax.Used() {
		ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
		defer cancel()
		// Unless the generation is over for everyone, this fails for all but the last task to get here.
		cause := context.Cause(g.generation.Context())
		_ = g.client.Job(g.jax.Job).Delete(ctx, client.DeleteJobOptions{Force: cause != nil && !errors.Is(cause, client.ErrEvicted)})
	}
}
