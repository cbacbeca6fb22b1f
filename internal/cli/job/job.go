// Package job holds dfnode job.
package job

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/text/plain"
)

// Command returns dfnode job.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("job", "Look at jobs, and step in",
		jobListCommand(a), jobShowCommand(a), jobWatchCommand(a), jobEventsCommand(a), reportDeathCommand(a),
		core.Fenced(jobEvictCommand(a)), core.Fenced(jobAbortCommand(a)), core.Fenced(jobDeleteCommand(a)), core.Fenced(jobRegisterDeviceCommand(a)))
	cmd.Long = `A job gathers tasks and ranks them. Each set of members is a generation, which lasts until a
member is lost, a command fails, or the job grows.`
	cmd.Example = "  dfnode job show llm\n  dfnode job events llm"
	return cmd
}

// onJob makes a client command whose first argument names a job.
func onJob(a *core.App, cmd *cobra.Command, run func(ctx context.Context, s *core.Session, job *client.Job, rest []string) error) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		return run(ctx, s, s.Job(args[0]), args[1:])
	})
}

func jobListCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list [PREFIX]", Short: "List the jobs",
		Example: "  dfnode job list\n  dfnode job list train/ --json",
		Args:    core.Arguments(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		table := a.Out.Table("NAME", "STATE", "GENERATION", "MEMBERS", "LIVE", "SIZE", "RESTARTS")
		jobs := func(ctx context.Context) iter.Seq2[client.JobInfo, error] { return s.Jobs(ctx, strings.Join(args, "")) }
		err := core.PrintRows(ctx, s, table, jobs, ^uint(0), func(info client.JobInfo) (any, []any) {
			return newJobJSON(info), []any{core.Label(info.Name), info.State, info.Generation, info.Size, info.Live, jobSize(info.Spec), restarts(info)}
		})
		if err == nil && table.Rows == 0 && !a.Out.JSON {
			fmt.Fprintln(a.Console, "No jobs.")
		}
		return err
	})
}

func jobWatchCommand(a *core.App) *cobra.Command {
	return onJob(a, &cobra.Command{
		Use: "watch JOB", Short: "Print a line whenever a job changes, until it ends",
		Example: "  dfnode job watch llm\n  dfnode job watch llm --json",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, job *client.Job, _ []string) error {
		var last string
		return core.Each(ctx, s.WaitLimit, job.Watch, func(info client.JobInfo) error {
			line := fmt.Sprintf("%s, generation %d, %d live", info.State, info.Generation, info.Live)
			if info.Reason != "" {
				line += ": " + core.Printable(info.Reason)
			}
			if line != last {
				a.Out.Result(newJobJSON(info), "%s", line)
			}
			if last = line; info.State.Ended() {
				return core.ErrEnough
			}
			return a.Out.Flush()
		})
	})
}

func jobEventsCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "events JOB", Short: "Print a job's history: why each generation began, and what failed first",
		Long:    "Print the latest 256 events under a job's name, oldest first. They outlive the job by a day.",
		Example: "  dfnode job events llm\n  dfnode job events llm --follow --json",
		Args:    core.Arguments(1, 1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing events as they happen")
	return onJob(a, cmd, func(ctx context.Context, s *core.Session, job *client.Job, _ []string) error {
		if *follow {
			return core.Each(ctx, s.WaitLimit, func(ctx context.Context) iter.Seq2[client.JobEvent, error] { return job.WatchEvents(ctx, 0) },
				func(event client.JobEvent) error {
					printEvent(a, event)
					return a.Out.Flush()
				})
		}
		ctx, cancel := s.Call(ctx)
		defer cancel()
		events, err := job.Events(ctx)
		for _, event := range events {
			printEvent(a, event)
		}
		return err
	})
}

func printEvent(a *core.App, e client.JobEvent) {
	a.Out.Result(struct {
		Number     uint64       `json:"number"`
		Kind       string       `json:"kind"`
		AgeSeconds float64      `json:"age_seconds"`
		Generation uint64       `json:"generation"`
		Task       string       `json:"task,omitempty"`
		Message    string       `json:"message"`
		Accuser    string       `json:"accuser,omitempty"`
		Failure    *failureJSON `json:"failure,omitempty"`
	}{e.Number, string(e.Kind), e.Age.Seconds(), e.Generation, e.Task, e.Message, e.Accuser, (*failureJSON)(e.Failure)},
		"%10v ago  %-14s  %s", core.Age(e.Age), e.Kind, core.Printable(e.Message))
	printStderr(a, e.Failure)
}

func printStderr(a *core.App, failure *client.Failure) {
	if failure != nil && !a.Out.JSON {
		for _, line := range plain.Lines(failure.Stderr) {
			fmt.Fprintln(a.Out, "    | "+line)
		}
	}
}

func jobEvictCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "evict JOB TASK", Short: "Declare a task dead, so that the job re-forms without it",
		Example: `  dfnode job evict llm gpu17 --reason "ECC errors"`,
		Args:    core.Arguments(2, 2),
	}
	reason := cmd.Flags().String("reason", "", "what to tell the tasks and the history")
	return onJob(a, cmd, func(ctx context.Context, s *core.Session, job *client.Job, rest []string) error {
		return core.StepIn(ctx, a, s, func(ctx context.Context) error { return job.Evict(ctx, rest[0], *reason) },
			map[string]any{"task": rest[0]}, "Evicted "+core.Label(rest[0])+".")
	})
}

func jobAbortCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "abort JOB", Short: "End a job, and tell its tasks to stop",
		Example: `  dfnode job abort llm --reason "wrong data set"`,
		Args:    core.Arguments(1, 1),
	}
	reason := cmd.Flags().String("reason", "", "what to tell the tasks and the history")
	return onJob(a, cmd, func(ctx context.Context, s *core.Session, job *client.Job, _ []string) error {
		return core.StepIn(ctx, a, s, func(ctx context.Context) error { return job.Abort(ctx, *reason) },
			map[string]any{"name": job.Name()}, "Aborted "+core.Label(job.Name())+".")
	})
}

func jobDeleteCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete JOB", Short: "Remove a job with its store and history",
		Example: "  dfnode job delete llm",
		Args:    core.Arguments(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "even if it has live tasks")
	return onJob(a, cmd, func(ctx context.Context, s *core.Session, job *client.Job, _ []string) error {
		return core.StepIn(ctx, a, s, func(ctx context.Context) error { return job.Delete(ctx, client.DeleteJobOptions{Force: *force}) },
			map[string]any{"name": job.Name()}, "Deleted "+core.Label(job.Name())+".")
	})
}

func jobRegisterDeviceCommand(a *core.App) *cobra.Command {
	return onJob(a, &cobra.Command{
		Use: "register-device JOB TASK NAME", Short: "Give a task a custom device, which nodes of a graph can ask for",
		Long:    "Give a live task a custom device, which nodes of a graph can ask for. A name that a live task has is an error.",
		Example: `  dfnode job register-device "$DFNODE_JOB" "$DFNODE_TASK" simulator`,
		Args:    core.Arguments(3, 3),
	}, func(ctx context.Context, s *core.Session, job *client.Job, rest []string) error {
		return core.StepIn(ctx, a, s, func(ctx context.Context) error {
			if err := core.CheckFence(ctx, job); err != nil {
				return err
			}
			for task, err := range job.Tasks(ctx) {
				if err != nil {
					return err
				} else if task.Name == rest[0] {
					return job.Task(task.Name, task.Incarnation).RegisterDevice(ctx, rest[1])
				}
			}
			return fault.NotFound.Errorf("job %q has no task %.300q", job.Name(), rest[0])
		}, map[string]any{"task": rest[0], "device": rest[1]}, "Task "+core.Label(rest[0])+" has device "+core.Label(rest[1])+".")
	})
}
