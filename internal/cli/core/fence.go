package core

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
)

// Fenced gives a command that writes to a job the way out of its fence, which package client applies.
func Fenced(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("unfenced", false, `under "dfnode run", write to the job even if this command's generation is over`)
	return cmd
}

// IsUnfenced reports whether the command may write to its job after its generation is over.
func IsUnfenced(cmd *cobra.Command) bool {
	unfenced, _ := cmd.Flags().GetBool("unfenced") // most commands lack the flag
	return unfenced
}

// CheckFence goes before acting as a task that is known only by a name, which a successor may have
// taken. An empty update of the job's store fails just when a write would.
func CheckFence(ctx context.Context, job *client.Job) error {
	if job.Name() != os.Getenv("DFNODE_JOB") {
		return nil
	}
	_, err := job.Store(0).Update(ctx)
	return err
}

// StepIn runs one call that changes a job, and reports it.
func StepIn(ctx context.Context, a *App, s *Session, call func(context.Context) error, value map[string]any, text string) error {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	err := call(ctx)
	if err == nil {
		a.Out.Result(value, "%s", text)
	}
	return err
}
