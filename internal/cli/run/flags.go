package run

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/gateway"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

type runFlags struct {
	launcher.Config
	size                       sizeRange
	rank, maxDeaths            int
	processes                  string
	advertise                  string
	masterPort                 uint16
	standalone, noReadyProcess bool
	output                     logs.Options
	gateways                   gateway.Config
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
	flags.StringVar(&w.Task.RunID, "run-id", "", "`ID` of this submission: once its run has ended, a task exits with that result")
	core.ShareEnv(flags, "run-id")
	flags.StringVar(&f.processes, "procs-per-task", "1", "`count` of copies of the command to run, or gpu, cpu or auto")
	flags.IntVar(&f.rank, "rank", 0, "pin the task's rank")
	flags.StringVar(&w.Task.Role, "role", "", "the task's `role`, such as chief or ps (default: worker)")
	flags.StringVar(&w.Task.Host, "host", "", "`name` shared by the tasks that get adjacent ranks (default: the host's)")
	flags.StringVar(&w.Task.Rack, "rack", "", "`name` shared by the hosts that get adjacent ranks")
	flags.StringToStringVar(&w.Task.Labels, "label", nil, "a `KEY=VALUE` to show in the roster")
	flags.BoolVar(&f.output.Prefix, "prefix", false, "put the rank before each line of output")
	flags.StringVar(&f.output.Dir, "log-dir", "", "`folder` for each process's output and error file")
	flags.Var(&f.output.Tee, "tee", "streams for the log folder and the console: 1 (stdout), 2 (stderr), 3 (both), or a list such as 0:3,1:2")
	flags.Var(&f.output.Redirects, "redirects", "streams for the log folder alone, as with --tee")
	flags.BoolVar(&f.InProcess, "in-process", false, "keep the processes when a generation ends; the command must use dfnode.torch.run_steps")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&f.RecoveryTimeout)}, "recovery-timeout", "time after which a process that has not left the last generation is started again")
	flags.BoolVar(&f.noReadyProcess, "no-ready-process", false, "keep no Python process waiting with its imports made")
	flags.BoolVar(&f.TFConfig, "tf-config", false, "set TF_CONFIG even in a job of more than 64 tasks and one role")
	flags.StringVar(&f.Health.Command, "health-check", "", "a shell `command` that must succeed before the task joins, and after it fails")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&f.Health.Timeout)}, "health-check-timeout", "time after which that has failed")
	flags.Var((*core.Duration)(&f.StopGrace), "stop-grace", "time from SIGTERM to SIGKILL when a generation is over")

	flags.StringVar(&f.advertise, "advertise", "", "the `host` or interface at which peers and nodes reach this task (default: its address towards the nodes, without gossip)")
	flags.Uint16Var(&f.masterPort, "master-port", 0, "MASTER_PORT, if this task is rank 0 (default: a free `port`)")
	flags.StringVar(&w.GossipListen, "gossip-listen", "", "`HOST[:PORT]` to gossip on (default: a free port of --advertise, or of loopback)")
	flags.StringVar(&w.GossipAdvertise, "gossip-advertise", "", "`HOST[:PORT]` at which nodes reach it, if that differs")
	flags.String("gossip-key-file", "", "`file` with the keys of gossip, without which a task of a cluster with TLS sends heartbeats")
	core.ShareEnv(flags, "gossip-key-file")
	flags.BoolVar(&w.InsecureGossip, "insecure", false, "gossip on an address other than loopback in a cluster without TLS")
	flags.BoolVar(&w.HeartbeatsOnly, "no-gossip", false, "open no port for gossip, and rely on heartbeats")

	flags.IntVar(&w.Spec.MaxRestarts, "max-restarts", 0, "how many failures of the command the job survives")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&w.Spec.RefillAfter)}, "refill-after", "time of running without a failure that restores the restarts (default 1h)")
	flags.IntVar(&f.maxDeaths, "max-deaths", 0, "how many deaths of tasks the job survives with no progress between them (default 10)")
	flags.IntVar(&w.Spec.SizeStep, "size-step", 0, "keep the size a multiple of this")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&w.Spec.LivenessTimeout)}, "liveness-timeout", "time within which survivors hear of a death (default 10s)")
	flags.Var((*core.SpecDuration)(&w.Spec.DrainGrace), "drain-grace", "time that a task has after SIGTERM (default 30s)")
	flags.Var((*core.SpecDuration)(&w.Spec.LastCall), "last-call", "time that a job which is not full waits for more tasks (default 3s)")
	flags.Var((*core.SpecDuration)(&w.Spec.GrowthCooldown), "growth-cooldown", "least age of a generation before the job grows (default 10s)")
	flags.Var(core.PositiveDuration{Duration: (*core.Duration)(&w.Spec.FormTimeout)}, "form-timeout", "time that the job may lack tasks before it fails (default 30m)")
}

// describeTask checks the flags, and fills in what --standalone or Slurm implies.
func (f *runFlags) describeTask(cmd *cobra.Command) (err error) {
	w := &f.Worker
	if cmd.Flags().Changed("rank") {
		w.Task.Rank = &f.rank
	}
	if cmd.Flags().Changed("max-deaths") {
		w.Spec.MaxDeaths = &f.maxDeaths
	}
	if f.standalone {
		w.Job, f.size = cmp.Or(w.Job, "standalone"), cmp.Or(f.size, sizeRange{1, 1})
	} else if err := f.takeFromSlurm(cmd); err != nil {
		return err
	}
	w.Spec.InProcess, f.KeepReady = f.InProcess, !f.noReadyProcess && (!f.standalone || w.Spec.MaxRestarts > 0 || f.InProcess)
	hostname, _ := os.Hostname() // without one, the task counts as alone on its host
	w.Spec.MinSize, w.Spec.MaxSize, w.Task.Host = f.size.least, f.size.most, cmp.Or(w.Task.Host, hostname)
	switch {
	case w.Job == "":
		return fault.Invalid.Errorf("--job is required, unless --standalone or Slurm gives it")
	case f.InProcess && (w.Spec.Recoverable || f.gateways.Disabled):
		return fault.Invalid.Errorf("--in-process goes with neither --recoverable nor --no-gateway")
	case f.standalone && f.size.least > 1:
		return fault.Invalid.Errorf("a --standalone job has one task; for more processes, use --procs-per-task")
	}
	w.Task.Processes, err = countProcesses(f.processes)
	return err
}

func (f *runFlags) takeFromSlurm(cmd *cobra.Command) error {
	step, err := launcher.ReadSlurm(os.Getenv)
	if step == nil {
		return err
	}
	w := &f.Worker
	w.Job, f.size = cmp.Or(w.Job, step.Step), cmp.Or(f.size, sizeRange{step.Size, step.Size})
	if f.Preferred = step.Preferences(f.size.least, f.size.most, f.Command); w.Task.Role != "" {
		f.Preferred.Rank = nil
	}
	if cmd.Flags().Changed("run-id") {
		f.Preferred.RunID = ""
	}
	return nil
}
