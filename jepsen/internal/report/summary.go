// Package report presents runs: a page for each, and text for a terminal.
package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// Run is a history with its verdicts.
type Run struct {
	*history.History
	Verdicts []check.Verdict
}

// Violations counts those of every check.
func (r Run) Violations() (count int) {
	for _, v := range r.Verdicts {
		count += v.Violations
	}
	return count
}

// calls returns the ops of the workloads.
func (r Run) calls() []history.Op {
	return slices.DeleteFunc(slices.Clone(r.Ops), func(op history.Op) bool { return !slices.Contains(r.Workloads, op.Source) })
}

// landed returns the faults that were not skipped.
func (r Run) landed() []history.Op {
	return slices.DeleteFunc(r.From(history.Faults), func(op history.Op) bool { return op.Outcome != history.OK })
}

func (r Run) length() (end time.Duration) {
	for _, op := range r.Ops {
		end = max(end, op.Return)
	}
	return end
}

// Stalled is how long the harness waited for a processor.
func (r Run) Stalled() (total time.Duration) {
	for _, op := range r.From(history.Stalls) {
		total += op.Return - op.Call
	}
	return total.Round(100 * time.Millisecond)
}

// Print gives the run a line, and one to each violation that it spells out.
func (r Run) Print(w io.Writer, page string) {
	verdict := "ok"
	if r.Violations() > 0 {
		verdict = "FAILED"
	}
	fmt.Fprintf(w, "seed %d: %s: %d nodes, %d operations, %d faults, %d violations: %s\n",
		r.Seed, verdict, r.Nodes, len(r.calls()), len(r.landed()), r.Violations(), Line(page))
	for _, v := range r.Verdicts {
		for _, violation := range v.First {
			fmt.Fprintf(w, "  %s: %s\n", v.Name, Line(violation.Text))
		}
	}
	if r.Stalled() > r.length()/20 {
		fmt.Fprintf(w, "  the machine was overloaded: the harness stalled for %v of %v\n", r.Stalled(), r.length().Round(time.Second))
	}
	if r.Violations() > 0 {
		fmt.Fprintf(w, "  to repeat: %s\n", Line(r.Command))
	}
}

// Line makes any text one harmless line for a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Summary adds up runs. The zero value is ready.
type Summary struct {
	runs    int
	length  time.Duration
	calls   map[string]Outcomes // by workload
	faults  map[string][2]int   // landed and skipped, by name
	checked []check.Verdict
}

// Outcomes counts calls.
type Outcomes struct{ All, OK, Refused, NoEffect, Unknown int }

func (o Outcomes) with(op history.Op) Outcomes {
	switch o.All++; op.Outcome {
	case history.OK:
		o.OK++
	case history.NoEffect:
		o.NoEffect++
	case history.Unknown:
		o.Unknown++
	default:
		o.Refused++
	}
	return o
}

// Add counts a run.
func (s *Summary) Add(r Run) {
	if s.runs++; s.runs == 1 {
		s.calls, s.faults = map[string]Outcomes{}, map[string][2]int{}
	}
	s.length += r.length()
	for _, op := range r.calls() {
		s.calls[op.Source] = s.calls[op.Source].with(op)
	}
	for _, op := range r.From(history.Faults) {
		counts := s.faults[op.Kind]
		if op.Outcome == history.OK {
			counts[0]++
		} else {
			counts[1]++
		}
		s.faults[op.Kind] = counts
	}
	for _, v := range r.Verdicts {
		i := slices.IndexFunc(s.checked, func(sum check.Verdict) bool { return sum.Name == v.Name })
		if i < 0 {
			i, s.checked = len(s.checked), append(s.checked, check.Verdict{Check: v.Check})
		}
		s.checked[i].Examined += v.Examined
		s.checked[i].Violations += v.Violations
	}
}

// Violations counts those of every run.
func (s *Summary) Violations() int { return Run{Verdicts: s.checked}.Violations() }

// Print writes the counts as tables, unless there is no run.
func (s *Summary) Print(w io.Writer) {
	if s.runs == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	calls, faults := 0, 0
	fmt.Fprintln(table, "\nWORKLOAD\tOPERATIONS\tOK\tREFUSED\tNO EFFECT\tUNKNOWN")
	for _, name := range slices.Sorted(maps.Keys(s.calls)) {
		o := s.calls[name]
		calls += o.All
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", Line(name), o.All, o.OK, o.Refused, o.NoEffect, o.Unknown)
	}
	fmt.Fprintln(table, "\nFAULT\tINJECTED\tSKIPPED")
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		faults += s.faults[name][0]
		fmt.Fprintf(table, "%s\t%d\t%d\n", Line(name), s.faults[name][0], s.faults[name][1])
	}
	fmt.Fprintln(table, "\nCHECK\tEXAMINED\tVIOLATIONS")
	for _, v := range s.checked {
		fmt.Fprintf(table, "%s\t%d %s\t%d\n", v.Name, v.Examined, v.Unit, v.Violations)
	}
	_ = table.Flush()
	fmt.Fprintf(w, "\nruns: %d, in %v; operations: %d; faults: %d; violations: %d\n", s.runs, s.length.Round(time.Second), calls, faults, s.Violations())
}
