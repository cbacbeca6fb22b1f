// Package run holds dfnode run and gateway.
package run

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/gateway"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	defaultStopGrace = 5 * time.Second
	maxProcsPerTask  = 1024
)

type runFlags struct {
	launcher.Config
	size       sizeRange
	rank       int
	advertise  string
	standalone bool
	gateways   gateway.Config
}

// Command returns dfnode run.
func Command(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --job JOB --size N|MIN:MAX [flags] -- COMMAND...",
		Short: "Run a command as a task of a job",
		Long: `Join a job, wait until it has formed, and run a command with the variables that torchrun sets
(RANK, WORLD_SIZE, MASTER_ADDR and the rest), TF_CONFIG, DFNODE_JOB and DFNODE_GENERATION.
Stock PyTorch and JAX find a gateway to the cluster on loopback, so no rank is their coordinator.

When a task is lost or the job grows, the command is stopped and run again. Tasks beyond --size
wait as spares. SIGTERM drains the task: the command gets the signal, and time for a checkpoint.
The exit code is 0 if the job succeeds, and that of the command that failed it otherwise.

Under Slurm, --job, --size and --rank default from the step. --timeout limits the wait for the
first generation. The flags of the job are fixed by its first task; others repeat or omit them.`,
		Example: `  dfnode run --standalone --procs-per-task 2 -- python train.py
  dfnode run --job llm --size 4 --max-restarts 3 --advertise 10.0.0.7 -- python train.py`,
		Args: core.Arguments(1, -1),
	}
	f := &runFlags{Config: launcher.Config{StopGrace: defaultStopGrace}}
	f.declare(cmd)
	f.declareGateways(cmd)
	a.ClientCommand(cmd, func(_ context.Context, s *core.Session, args []string) error {
		endpoints, _ := cmd.Flags().GetStringSlice("endpoints")
		f.Client, f.Endpoints, f.JoinTimeout = s.Client, core.Trimmed(endpoints), s.WaitLimit
		f.Command, f.Stdin, f.Stdout, f.Stderr = args, a.Stdin, a.Stdout, a.Console
		f.Logger = a.Logger()
		f.Worker.Logger = f.Logger
		if err := cmp.Or(f.describeTask(cmd), f.addGateways()); err != nil {
			return err
		}
		if f.standalone {
			return f.runStandalone()
		}
		f.chooseAddresses()
		return launcher.Run(f.Config)
	})
	return cmd
}

func (f *runFlags) declare(cmd *cobra.Command) {
	flags, w := cmd.Flags(), &f.Worker
	flags.SortFlags = false
	flags.SetInterspersed(false) // the command's own flags are not ours
	flags.StringVar(&w.Job, "job", "", "the job's `name`")
	core.ShareEnv(flags, "job")
	flags.Var(&f.size, "size", "how many tasks the job has, as N or MIN:MAX")
	flags.BoolVar(&f.standalone, "standalone", false, "run a job of one task, with a cluster of its own")

	flags.StringVar(&w.Task.Name, "task", "", "the task's `name`, which fences a live task of that name (default: a unique one)")
	flags.IntVar(&w.Task.Processes, "procs-per-task", 1, "how many copies of the command to run")
	flags.IntVar(&f.rank, "rank", 0, "pin the task's rank")
	flags.StringVar(&w.Task.Role, "role", "", "the task's `role`, such as chief or ps (default: worker)")
	flags.StringVar(&w.Task.Host, "host", "", "`name` shared by the tasks that get adjacent ranks, and count LOCAL_RANK together (default: the host's)")
	flags.StringVar(&w.Task.Rack, "rack", "", "`name` shared by the hosts that get adjacent ranks")
	flags.StringToStringVar(&w.Task.Labels, "label", nil, "a `KEY=VALUE` to show in the roster")
	flags.BoolVar(&f.Prefix, "prefix", false, "put the rank before each line of output")
	flags.Var((*core.Duration)(&f.StopGrace), "stop-grace", "time from SIGTERM to SIGKILL when a generation is over")

	flags.StringVar(&f.advertise, "advertise", "", "the `host` at which peers and nodes reach this task (default: its address towards the nodes, without gossip)")
	flags.StringVar(&w.GossipListen, "gossip-listen", "", "`HOST[:PORT]` to gossip on (default: a free port of --advertise, or of loopback)")
	flags.StringVar(&w.GossipAdvertise, "gossip-advertise", "", "`HOST[:PORT]` at which nodes reach it, if that differs")
	flags.String("gossip-key-file", "", "`file` with the keys of gossip, without which a task of a cluster with TLS sends heartbeats")
	core.ShareEnv(flags, "gossip-key-file")
	flags.BoolVar(&w.InsecureGossip, "insecure", false, "gossip on an address other than loopback in a cluster without TLS")
	flags.BoolVar(&w.HeartbeatsOnly, "no-gossip", false, "open no port for gossip, and rely on heartbeats")

	flags.IntVar(&w.Spec.MaxRestarts, "max-restarts", 0, "how many failures of the command the job survives")
	flags.IntVar(&w.Spec.SizeStep, "size-step", 0, "keep the size a multiple of this")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&w.Spec.LivenessTimeout)}, "liveness-timeout", "time within which survivors hear of a death (default 10s)")
	flags.Var((*core.SpecDuration)(&w.Spec.DrainGrace), "drain-grace", "time that a task has after SIGTERM (default 30s)")
	flags.Var((*core.SpecDuration)(&w.Spec.LastCall), "last-call", "time that a job which is not full waits for more tasks (default 3s)")
	flags.Var((*core.SpecDuration)(&w.Spec.GrowthCooldown), "growth-cooldown", "least age of a generation before the job grows (default 10s)")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&w.Spec.FormTimeout)}, "form-timeout", "time that the job may lack tasks before it fails (default 30m)")
}

// describeTask checks the flags, and fills in what --standalone or Slurm implies.
func (f *runFlags) describeTask(cmd *cobra.Command) error {
	w := &f.Worker
	if cmd.Flags().Changed("rank") {
		w.Task.Rank = &f.rank
	}
	if f.standalone {
		w.Job, f.size = cmp.Or(w.Job, "standalone"), cmp.Or(f.size, sizeRange{1, 1})
	} else if err := f.takeFromSlurm(); err != nil {
		return err
	}
	w.Spec.MinSize, w.Spec.MaxSize = f.size.least, f.size.most
	_, _, portErr := net.SplitHostPort(f.advertise)
	switch {
	case w.Job == "":
		return fault.Invalid.Errorf("--job is required, unless --standalone or Slurm gives it")
	case w.Task.Processes < 1 || w.Task.Processes > maxProcsPerTask:
		return fault.Invalid.Errorf("--procs-per-task must be from 1 to %d, not %d", maxProcsPerTask, w.Task.Processes)
	case f.standalone && f.size.least > 1:
		return fault.Invalid.Errorf("a --standalone job has one task; for more processes, use --procs-per-task")
	case portErr == nil || net.ParseIP(f.advertise).IsUnspecified():
		return fault.Invalid.Errorf("--advertise is a host that others can reach, without a port, not %.300q", f.advertise)
	}
	return nil
}

// takeFromSlurm pins the rank only if every task of the step is a member for sure.
func (f *runFlags) takeFromSlurm() error {
	step, err := launcher.ReadSlurm(os.Getenv)
	if step == nil {
		return err
	}
	w := &f.Worker
	w.Job, f.size = cmp.Or(w.Job, step.Step), cmp.Or(f.size, sizeRange{step.Size, step.Size})
	if w.Task.Rank == nil && w.Task.Role == "" && f.size.least == step.Size {
		w.Task.Rank = &step.Rank
	}
	return nil
}

// chooseAddresses opens no port to the network unless a flag names an address.
func (f *runFlags) chooseAddresses() {
	w := &f.Worker
	host := cmp.Or(f.advertise, addressTowards(f.Endpoints))
	w.Task.Addresses = []string{host}
	listenHost, _, _ := net.SplitHostPort(w.GossipListen)
	switch {
	case w.HeartbeatsOnly:
	case w.GossipListen == "" && f.advertise == "" && !net.ParseIP(host).IsLoopback():
		w.HeartbeatsOnly = true
		f.Logger.Warn("gossip needs --advertise, so heartbeats take over", "address", host)
	case w.GossipListen == "":
		w.GossipListen = host
	case net.ParseIP(cmp.Or(listenHost, w.GossipListen)).IsUnspecified() || strings.HasPrefix(w.GossipListen, ":"):
		w.GossipAdvertise = cmp.Or(w.GossipAdvertise, host)
	}
}

// addressTowards returns the address from which this host reaches the nodes. It sends no packet.
func addressTowards(endpoints []string) string {
	for _, endpoint := range endpoints {
		if conn, err := net.DialTimeout("udp", endpoint, time.Second); err == nil {
			_ = conn.Close()
			return conn.LocalAddr().(*net.UDPAddr).IP.String()
		}
	}
	if name, err := os.Hostname(); err == nil { // the nodes' names may not resolve yet
		return name
	}
	return "127.0.0.1"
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

// sizeRange is a flag such as 4 or 2:8.
type sizeRange struct{ least, most int }

func (r *sizeRange) Set(text string) error {
	first, second, isRange := strings.Cut(text, ":")
	if !isRange {
		second = first
	}
	least, leastErr := strconv.Atoi(first)
	most, mostErr := strconv.Atoi(second)
	if leastErr != nil || mostErr != nil || least < 1 || most < least {
		return errors.New("want N or MIN:MAX, with 1 <= MIN <= MAX")
	}
	*r = sizeRange{least, most}
	return nil
}

func (r *sizeRange) String() string {
	if r.least == r.most {
		return strconv.Itoa(r.least)
	}
	return strconv.Itoa(r.least) + ":" + strconv.Itoa(r.most)
}

func (*sizeRange) Type() string { return "size" }
