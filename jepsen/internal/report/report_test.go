package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
)

func runWith(text string) Run {
	call := func(outcome string) history.Op {
		return history.Op{Source: text, Return: time.Second, Outcome: outcome}
	}
	return Run{
		History: &history.History{Header: history.Header{Workloads: []string{text}, Bug: text, Command: text}, Ops: []history.Op{
			call(history.OK), call(history.OK), call(history.Unknown), call("drained"),
			{Source: history.Faults, Actor: text, Kind: text, Note: text, Return: time.Second, Outcome: history.OK},
			{Source: history.Faults, Kind: text, Outcome: "skipped"},
		}},
		Verdicts: []check.Verdict{{Check: check.Barrier, Examined: 3, Violations: 7, First: []check.Violation{{Text: text, Page: text}}}},
	}
}

func TestTextStaysText(t *testing.T) {
	r, path := runWith("\"><script>\x1b[2J"), filepath.Join(t.TempDir(), "page")
	if err := r.WritePage(path); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	if !strings.Contains(string(page), "&lt;script&gt;") || strings.Contains(string(page), "<script") || strings.Contains(string(page), "NaN") {
		t.Errorf("the page is\n%s", page)
	}
	var terminal strings.Builder
	var total Summary
	total.Add(r)
	r.Print(&terminal, "")
	if total.Print(&terminal); strings.Contains(terminal.String(), "\x1b") {
		t.Errorf("the terminal gets %q", terminal.String())
	}
}

func TestSummaryAddsRunsUp(t *testing.T) {
	var total Summary
	total.Add(runWith("x"))
	total.Add(runWith("x"))
	var out strings.Builder
	total.Print(&out)
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"UNKNOWN x 8 4 2 0 2", "SKIPPED x 2 2", "barrier 6 barriers 14", "runs: 2, in 2s; operations: 8; faults: 2; violations: 14"} {
		if !strings.Contains(got, want) {
			t.Errorf("the summary lacks %q:\n%s", want, &out)
		}
	}
}
