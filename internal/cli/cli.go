// Package cli holds the commands of the dfnode binary.
//
// Each noun has a package below this one, whose functions take a core.App and return a cobra.Command;
// rootCommand lists them. Package core has what they share.
package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/admin"
	"github.com/dfnode/dfnode/internal/cli/barrier"
	"github.com/dfnode/dfnode/internal/cli/bench"
	"github.com/dfnode/dfnode/internal/cli/certs"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/cli/graph"
	"github.com/dfnode/dfnode/internal/cli/job"
	"github.com/dfnode/dfnode/internal/cli/kv"
	"github.com/dfnode/dfnode/internal/cli/list"
	"github.com/dfnode/dfnode/internal/cli/node"
	"github.com/dfnode/dfnode/internal/cli/run"
	"github.com/dfnode/dfnode/internal/cli/snapshot"
	"github.com/dfnode/dfnode/internal/cli/syncpoint"
	"github.com/dfnode/dfnode/internal/cli/variable"
)

// Main runs a command line, and returns the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := core.NewApp(stdin, stdout, stderr)
	return a.Run(rootCommand(a), args)
}

func rootCommand(a *core.App) *cobra.Command {
	root := core.Group("dfnode", "A meeting point for distributed jobs that stays up")
	root.Long = `dfnode keeps barriers in a Raft cluster, so they outlive any minority of its nodes.

A flag wins over its environment variable, which wins over the default. Unless its help
names another, a flag's variable is named after the command: DFNODE_BARRIER_TAKE_LEASE.

` + core.ExitCodeHelp
	root.Example = `  dfnode dev
  dfnode barrier create pairs --component string --component float32:2`
	root.Version = core.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return core.ApplyEnv(cmd) }
	root.PersistentFlags().BoolVar(&a.Out.JSON, "json", false, "print JSON Lines, and a failure as JSON on standard error")
	core.ShareEnv(root.PersistentFlags(), "json")

	addSection(root, "Coordination:", run.Command(a), run.GatewayCommand(a), job.Command(a), syncpoint.Command(a), kv.Command(a), barrier.Command(a))
	addSection(root, "Shared state:", variable.Command(a), variable.LockCommand(a), variable.LocksCommand(a), variable.UnlockCommand(a), list.Command(a))
	addSection(root, "Graphs:", graph.Command(a), graph.FunctionCommand(a), graph.StepCommand(a))
	addSection(root, "Clusters:", node.DevCommand(a), node.ServeCommand(a), admin.StatusCommand(a), admin.ReadyCommand(a), admin.MemberCommand(a), snapshot.Command(a), node.RecoverCommand(a), admin.LimitsCommand(a), bench.Command(a), certs.Command(a))
	root.AddCommand(versionCommand(a), node.CopyBinaryCommand(a))
	return root
}

func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
