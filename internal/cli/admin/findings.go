package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/text/plain"
)

const (
	// findingsLimit keeps status quick while a leader is silent.
	findingsLimit   = 2 * time.Second
	printedFindings = 20
)

type findingJSON struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Severe bool   `json:"severe"`
	Text   string `json:"text"`
}

// addFindings adds those of the state, and reports whether it has them all. The severe ones come first.
func addFindings(ctx context.Context, s *core.Session, status *client.Status) (checked bool) {
	if status.Leader == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, findingsLimit)
	defer cancel()
	var calm []client.Finding
	defer func() { status.Findings = append(status.Findings, calm...) }()
	for f, err := range s.Findings(ctx, "") {
		switch {
		case err != nil:
			return false
		case f.Severe:
			status.Findings = append(status.Findings, f)
		default:
			calm = append(calm, f)
		}
	}
	return true
}

func printFindings(a *core.App, findings []client.Finding, checked bool) {
	findings = slices.DeleteFunc(findings, func(f client.Finding) bool { return f.Kind == "cluster" }) // said already
	for _, f := range findings[:min(len(findings), printedFindings)] {
		subject := f.Kind
		if f.Name != "" {
			subject += " " + core.Label(f.Name)
		}
		fmt.Fprintf(a.Out, "! %s %s\n", plain.Capitalize(subject), core.Printable(f.Text))
	}
	switch {
	case len(findings) > printedFindings:
		fmt.Fprintf(a.Out, "--json has %d more.\n", len(findings)-printedFindings)
	case !checked:
		fmt.Fprintln(a.Out, "The jobs and other objects could not be checked.")
	case len(findings) == 0:
		fmt.Fprintln(a.Out, "Nothing needs attention.")
	}
}
