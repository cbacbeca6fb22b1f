// Package core is what the commands share.
//
// A command that talks to a cluster is wrapped in [App.ClientCommand]. It prints through App.Out, shows
// progress on App.Console, and simply returns its error, which decides the exit code. Each flag gets its
// environment variable unasked.
package core

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// App is one run of the binary.
type App struct {
	Stdin   io.Reader
	Stdout  io.Writer // for another program to inherit; commands print through out
	Out     *Output
	Console *Console
	// signals end the context of the command.
	signals chan os.Signal
	// accepted is set once the command line has passed cobra's checks.
	accepted bool
}

// NewApp returns one that has the streams of the process.
func NewApp(stdin io.Reader, stdout, stderr io.Writer) *App {
	console := newConsole(stderr)
	return &App{Stdin: stdin, Stdout: stdout, signals: make(chan os.Signal, 1), Console: console, Out: newOutput(stdout, console)}
}

// Run runs a command line, and returns the exit code.
func (a *App) Run(root *cobra.Command, args []string) int {
	ctx, stop := interruptible(a.signals)
	defer stop()
	a.noteAcceptance(root)
	root.SetArgs(args)
	root.SetOut(a.Out)
	root.SetErr(a.Console)
	tightenBuiltIns(root)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.accepted {
		a.Out.JSON = wantsJSON(args)
		err = usageError{fault.Invalid.Errorf("%s", strings.Join(strings.Fields(err.Error()), " ")), command.CommandPath()}
	}
	if flushErr := a.Out.Flush(); err == nil {
		err = flushErr
	}
	return a.finish(ctx, admitEffect(command, err))
}

// noteAcceptance lets Run tell a bad command line from a failed command, which cobra does not.
func (a *App) noteAcceptance(cmd *cobra.Command) {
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
