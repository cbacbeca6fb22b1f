package graph

import (
	"fmt"
	"strings"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

// dotLineWidth keeps a label legible, and within the length of string that Graphviz reads.
const dotLineWidth = 300

var (
	dotShapes  = map[client.GraphNodeKind]string{client.TaskNode: "box", client.SwitchNode: "diamond", client.MergeNode: "ellipse"}
	dotColours = map[client.GraphNodeState]string{
		client.GraphNodeReady: "lightyellow", client.GraphNodeStarted: "lightblue", client.GraphNodeCompleted: "palegreen",
		client.GraphNodeDead: "lightgrey", client.GraphNodeFailed: "salmon",
	}
	// Within quotes, Graphviz still expands backslash sequences and HTML entities.
	dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)
)

// dotLabel quotes the lines that are not empty.
func dotLabel(lines ...string) string {
	var escaped []string
	for _, line := range lines {
		if line != "" {
			escaped = append(escaped, dotEscapes.Replace(core.Clip(core.Printable(line), dotLineWidth)))
		}
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}

// dotOf knows nodes by number, so that users' text stands only in labels. Control edges are dashed.
func dotOf(title string, nodes []client.GraphNodeStatus) string {
	var dot strings.Builder
	fmt.Fprintf(&dot, "digraph {\n  label=%s;\n", dotLabel(title))
	numbers := make(map[string]int, len(nodes))
	for i, n := range nodes {
		numbers[n.Name] = i
		fmt.Fprintf(&dot, "  n%d [label=%s", i, dotLabel(n.Name, n.Device, n.Source, nodeState(n)))
		if shape := dotShapes[n.Kind]; shape != "" {
			dot.WriteString(", shape=" + shape)
		}
		if colour := dotColours[n.State]; colour != "" {
			dot.WriteString(", style=filled, fillcolor=" + colour)
		}
		dot.WriteString("];\n")
	}
	for i, n := range nodes {
		for _, input := range n.Inputs {
			name, branch, _ := strings.Cut(input, ":")
			if from := numbers[name]; nodes[from].Kind == client.SwitchNode {
				fmt.Fprintf(&dot, "  n%d -> n%d [label=%s];\n", from, i, dotLabel(branch))
			} else {
				fmt.Fprintf(&dot, "  n%d -> n%d;\n", from, i)
			}
		}
		for _, name := range n.After {
			fmt.Fprintf(&dot, "  n%d -> n%d [style=dashed];\n", numbers[name], i)
		}
	}
	return dot.String() + "}"
}

func printDOT(a *core.App, title string, nodes []client.GraphNodeStatus) {
	dot := dotOf(title, nodes)
	a.Out.Result(map[string]string{"dot": dot}, "%s", dot)
}
