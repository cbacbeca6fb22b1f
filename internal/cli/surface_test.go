package cli

import (
	"flag"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const releasedSurface = "../../testdata/api/cli.txt"

var update = flag.Bool("update", false, "rewrite "+releasedSurface)

// surface returns a line for each way to name a command below cmd, or one of its flags.
func surface(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
	}
	add := func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		lines = append(lines, path+" --"+f.Name)
		if f.Shorthand != "" {
			lines = append(lines, path+" -"+f.Shorthand)
		}
		for _, variable := range f.Annotations[sharedEnvAnnotation] {
			lines = append(lines, path+" $"+variable)
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	for _, child := range cmd.Commands() {
		lines = append(lines, surface(child)...)
	}
	return lines
}

func TestNoCommandOrFlagDisappears(t *testing.T) {
	console := newConsole(io.Discard)
	a := &app{console: console, out: newOutput(io.Discard, console)}
	present := surface(a.root())
	slices.Sort(present)
	if *update {
		if err := os.WriteFile(releasedSurface, []byte(strings.Join(present, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(releasedSurface)
	if err != nil || len(released) == 0 {
		t.Fatalf("%s has %d bytes: %v", releasedSurface, len(released), err)
	}
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(present, line) {
			t.Errorf("the last release has %q, which is gone", line)
		}
	}
}
