package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// busyCores is the outside load above which a result says that it was disturbed.
const busyCores = 0.25

func (r *Result) isRate() bool { return strings.HasSuffix(r.Unit, "/s") }

// Verdict says how the ratio stands to the targets.
func (r *Result) Verdict() string {
	if r.Against == "" {
		return r.Workload
	}
	text := fmt.Sprintf("%s: %gx against %s", r.Workload, r.Ratio, r.Against)
	if r.Missed {
		text += fmt.Sprintf("; MISSED the %gx that it must reach", r.Must)
	} else if r.Must > 0 {
		text += fmt.Sprintf("; reached the %gx that it must", r.Must)
	}
	if r.Aim > 0 {
		text += fmt.Sprintf("; the aim is %gx", r.Aim)
	}
	return text
}

// WriteText prints the result for people.
func (r *Result) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n  \t%s\trange\tp50 ms\tp99 ms\tserver µs/op\tclient µs/op\t\n", r.Verdict(), r.Unit)
	for _, s := range r.Sides {
		fmt.Fprintf(table, "  %s\t%s\t%s to %s\t%s\t%s\t%s\t%s\t%s\n", Label(s.System, s.Endpoints), Number(s.Value), Number(s.Min), Number(s.Max),
			Number(s.P50), Number(s.P99), Number(s.ServerCPU), Number(s.ClientCPU), s.remarks())
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// Label names a side.
func Label(system, endpoints string) string {
	if endpoints == "" || endpoints == "all" {
		return system
	}
	return system + " (" + endpoints + ")"
}

// Number shows a figure, or a dash if there is none.
func Number(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value >= 100:
		return humanize.Comma(int64(value + 0.5))
	}
	return fmt.Sprintf("%.3g", value)
}

func (s Side) remarks() string {
	var remarks []string
	for _, name := range slices.Sorted(maps.Keys(s.Extra)) {
		remarks = append(remarks, name+" "+Number(s.Extra[name]))
	}
	if s.Elections > 0 {
		remarks = append(remarks, fmt.Sprint("unprovoked elections: ", s.Elections))
	}
	if s.OtherCores > busyCores {
		remarks = append(remarks, fmt.Sprintf("other work kept %.1f cores busy", s.OtherCores))
	}
	return strings.Join(remarks, ", ")
}
