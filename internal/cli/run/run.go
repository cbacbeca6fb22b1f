// Package run holds dfnode run and gateway.
package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/launcher"
	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/text/plain"
)

const (
	defaultStopGrace     = 5 * time.Second
	defaultHealthTimeout = 5 * time.Minute
)

// Command returns dfnode run.
func Command(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --job JOB --size N|MIN:MAX [flags] -- COMMAND...",
		Short: "Run a command as a task of a job",
		Long: `Join a job, wait until it has formed, and run a command with the variables that torchrun sets
(RANK, WORLD_SIZE, MASTER_ADDR and the rest), TF_CONFIG, DFNODE_JOB and DFNODE_GENERATION.
Stock PyTorch finds a fresh store at MASTER_ADDR, and JAX a gateway to the cluster on loopback.

When a task is lost or the job grows, the command is stopped and run again. Tasks beyond --size
wait as spares. SIGTERM drains the task: every rank that catches it has time for a checkpoint.
The exit code is 0 if the job succeeds, and that of the command that failed it otherwise.

Under Slurm, --job, --size, --rank and --run-id default from the step. --timeout limits the wait for
the first generation. The flags of the job are fixed by its first task; others repeat or omit them.`,
		Example: `  dfnode run --standalone --procs-per-task 2 -- python train.py
  dfnode run --job llm --size 4 --max-restarts 3 --advertise 10.0.0.7 -- python train.py`,
		Args: core.Arguments(1, -1),
	}
	f := &runFlags{Config: launcher.Config{StopGrace: defaultStopGrace, RecoveryTimeout: time.Minute, Health: launcher.HealthCheck{Timeout: defaultHealthTimeout}}}
	f.declare(cmd)
	f.declareGateways(cmd)
	a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		endpoints, _ := cmd.Flags().GetStringSlice("endpoints")
		f.Client, f.Endpoints, f.JoinTimeout = s.Client, core.Trimmed(endpoints), s.WaitLimit
		f.Command, f.Stdin = args, a.Stdin
		f.routeOutput(a)
		if err := cmp.Or(f.describeTask(cmd), f.addGateways(), f.checkAddresses(ctx)); err != nil {
			return err
		}
		if err := f.Logs.MakeDir(f.Worker.Job); err != nil {
			return err
		}
		if f.standalone {
			return f.runStandalone()
		}
		f.chooseAddresses()
		f.ReportDeath = func(t *client.Task) []string {
			return []string{"job", "report-death", "--timeout=1m", fmt.Sprint("--incarnation=", t.Incarnation()), "--", t.Job().Name(), t.Name()}
		}
		return launcher.Run(f.Config)
	})
	return cmd
}

// routeOutput sees to it that no line, not even the launcher's own, waits for a reader.
func (f *runFlags) routeOutput(a *core.App) {
	f.Logger, f.Logs = a.Logger(), logs.NewRouter(f.output, a.Stdout, a.Console.Stderr)
	f.Worker.Logger, f.Logs.Logger = f.Logger, f.Logger
	a.Console.Buffer(f.Logs.Stderr(), f.Logs.Flush)
	f.Explain = func(failure client.Failure) {
		cause := []any{"rank", failure.Rank, "task", failure.Task, "host", failure.Host, "cause", launcher.Cause(failure)}
		if a.Out.JSON {
			f.Logger.Error("the job's command failed", append(cause, "stderr", failure.Stderr)...)
			return
		}
		f.Logger.Error("the job's command failed", cause...)
		var quoted strings.Builder
		for _, line := range plain.Lines(failure.Stderr) {
			fmt.Fprintf(&quoted, "  | %s\n", line)
		}
		fmt.Fprint(a.Console, quoted.String())
	}
}
