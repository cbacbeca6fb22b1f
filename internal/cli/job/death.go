package job

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

// reportDeathCommand is run by the keeper of a launcher that was killed.
func reportDeathCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{Use: "report-death JOB TASK", Short: "Say that a task's launcher has died", Hidden: true, Args: core.Arguments(2, 2)}
	incarnation := cmd.Flags().Uint64("incarnation", 0, "the task's")
	return onJob(a, cmd, func(ctx context.Context, s *core.Session, job *client.Job, rest []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		return job.Task(rest[0], *incarnation).Quit(ctx, "its keeper saw the launcher die")
	})
}
