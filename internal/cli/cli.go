// Package cli holds the commands of the dfnode binary.
//
// A command is a method of app that returns a cobra.Command, listed in root. One that talks to a
// cluster is wrapped in clientCommand (session.go), prints through app.out (output.go), shows
// progress on app.console (console.go), and simply returns its error (exit.go). Each flag gets its
// environment variable unasked (env.go).
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// app is one run of the binary.
type app struct {
	stdin   io.Reader
	stdout  io.Writer // for another program to inherit; commands print through out
	out     *output
	console *console
	// signals end the context of the command.
	signals chan os.Signal
	// accepted is set once the command line has passed cobra's checks.
	accepted bool
}

// Main runs a command line, and returns the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	signals := make(chan os.Signal, 1)
	ctx, stop := interruptible(signals)
	defer stop()
	console := newConsole(stderr)
	a := &app{stdin: stdin, stdout: stdout, signals: signals, console: console, out: newOutput(stdout, console)}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.out)
	root.SetErr(console)
	tightenBuiltIns(root)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.accepted {
		a.out.json = wantsJSON(args)
		err = usageError{fault.Invalid.Errorf("%s", strings.Join(strings.Fields(err.Error()), " ")), command.CommandPath()}
	}
	if flushErr := a.out.flush(); err == nil {
		err = flushErr
	}
	return a.finish(ctx, admitEffect(command, err))
}

func (a *app) root() *cobra.Command {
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

	addSection(root, "Coordination:", a.runCommand(), a.gatewayCommand(), a.jobCommand(), a.syncCommand(), a.kvCommand(), a.barrierCommand())
	addSection(root, "Shared state:", a.varCommand(), a.lockCommand(), a.locksCommand(), a.unlockCommand(), a.tensorListCommand())
	addSection(root, "Graphs:", a.graphCommand(), a.functionCommand(), a.stepCommand())
	addSection(root, "Clusters:", a.devCommand(), a.serveCommand(), a.statusCommand(), a.readyCommand(), a.memberCommand(), a.snapshotCommand(), a.recoverCommand(), a.limitsCommand(), a.benchCommand(), a.certsCommand())
	root.AddCommand(a.versionCommand(), a.copyBinaryCommand())
	a.noteAcceptance(root)
	return root
}

func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// group returns a command that only holds others. Left to cobra, it would succeed on an unknown one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: unknownCommand, RunE: showHelp,
	}
	cmd.AddCommand(commands...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// unknownCommand refuses the arguments that are left once cobra has found no further command.
func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := ""
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		hint = "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return fault.Invalid.Errorf("unknown command %.80q%s", args[0], hint)
}

// tightenBuiltIns makes cobra's own commands fail on an unknown topic or shell.
func tightenBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = unknownCommand, showHelp
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args)
				return unknownCommand(topic, rest)
			}
		}
	}
}

// arguments accepts from least to most arguments, or any more if most is negative.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fault.Invalid.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fault.Invalid.Errorf("unexpected argument %.80q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// noteAcceptance lets Main tell a bad command line from a failed command, which cobra does not.
func (a *app) noteAcceptance(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.accepted = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		a.noteAcceptance(child)
	}
}

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

// echoWindow is how long a signal counts as the same one. Wrappers such as timeout(1) send theirs
// twice: to the process, then to its group.
const echoWindow = time.Second

// interruptible returns a context that ends at the first SIGINT, SIGTERM or SIGHUP, or whatever
// else is sent to signals; a later one kills. It turns SIGPIPE into a failed write, which a command
// can then explain: a broken connection to a node raises it too.
func interruptible(signals chan os.Signal) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			cancel(interruption{number})
			time.Sleep(echoWindow)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		signal.Stop(brokenPipes)
	}
}
