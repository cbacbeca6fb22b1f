// Package cli holds the commands of the dfnode binary.
//
// Each noun has a package below this one, whose functions take a core.App and return a cobra.Command;
// rootCommand lists them. Package core has what they share.
package cli

import (
	"io"

	"github.com/spf13/cobra"
)

// Main runs a command line, and returns the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := newApp(stdin, stdout, stderr)
	return a.Run(rootCommand(a), args)
}

func rootCommand(a *app) *cobra.Command {
	root := group("dfnode", "A meeting point for distributed jobs that stays up")
	root.Long = `dfnode keeps barriers in a Raft cluster, so they outlive any minority of its nodes.

A flag wins over its environment variable, which wins over the default. Unless its help
names another, a flag's variable is named after the command: DFNODE_BARRIER_TAKE_LEASE.

` + exitCodeHelp
	root.Example = `  dfnode dev
  dfnode barrier create pairs --component string --component float32:2`
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnv(cmd) }
	root.PersistentFlags().BoolVar(&a.out.json, "json", false, "print JSON Lines, and a failure as JSON on standard error")
	shareEnv(root.PersistentFlags(), "json")

	addSection(root, "Coordination:", runCommand(a), gatewayCommand(a), jobCommand(a), syncCommand(a), kvCommand(a), barrierCommand(a))
	addSection(root, "Shared state:", varCommand(a), lockCommand(a), locksCommand(a), unlockCommand(a), tensorListCommand(a))
	addSection(root, "Graphs:", graphCommand(a), functionCommand(a), stepCommand(a))
	addSection(root, "Clusters:", devCommand(a), serveCommand(a), statusCommand(a), readyCommand(a), memberCommand(a), snapshotCommand(a), recoverCommand(a), limitsCommand(a), benchCommand(a), certsCommand(a))
	root.AddCommand(versionCommand(a), copyBinaryCommand(a))
	return root
}

func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
