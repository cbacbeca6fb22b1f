// Package preload starts a Python command ahead of time, so that it makes its imports and then waits.
package preload

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

//go:embed preload.py
var script string

const scriptVariable = "DFNODE_PRELOAD"

var (
	interpreter = regexp.MustCompile(`^python[0-9.]*t?$`)
	// These options of the interpreter leave alone how it finds a script.
	plainOption = regexp.MustCompile(`^-([uBObsq]+|[WX].+)$`)
)

// Command returns what to run in place of a command, and what to add to its environment, unless it is no
// "python SCRIPT" or "python -m MODULE". The process waits for a link to send it the rest of its environment.
func Command(command []string) (args, env []string, ok bool) {
	if !interpreter.MatchString(filepath.Base(command[0])) {
		return nil, nil, false
	}
	for i := 1; i < len(command); i++ {
		switch arg := command[i]; {
		case arg == "-W" || arg == "-X":
			i++
		case plainOption.MatchString(arg):
		case arg == "-m" && i+1 < len(command) || strings.HasSuffix(arg, ".py") && !strings.HasPrefix(arg, "-"):
			boot := fmt.Sprintf("exec(__import__('os').environ.pop(%q), {'__name__': 'dfnode_preload'})", scriptVariable)
			return slices.Concat(command[:i], []string{"-c", boot}, command[i:]), []string{scriptVariable + "=" + script}, true
		default:
			return nil, nil, false
		}
	}
	return nil, nil, false
}
