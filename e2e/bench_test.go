//go:build unix

package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

func (u user) named(prefix string) string {
	return u.json("job", "list", prefix).ok() + u.barrier("list", prefix).ok()
}

func TestBenchLeavesNothing(t *testing.T) {
	u := newUser(t)
	run := u.json("bench", "--clients", "3", "--duration", "20ms", "--timeout", "1m", "--prefix", "whole/")
	for _, field := range []string{"operations", "seconds", "per_second", "p50_seconds", "p99_seconds", "max_seconds"} {
		for figure := range strings.FieldsSeq(run.column(field)) {
			if value, err := strconv.ParseFloat(figure, 64); err != nil || value <= 0 {
				t.Errorf("%s is %s", field, figure)
			}
		}
	}
	equal(t, run.column("workload"), "writes latency sync join")
	equal(t, run.column("clients"), "3 1 3 3")
	equal(t, u.named("whole/"), "")

	for _, workload := range []string{"sync", "join"} {
		prefix := "interrupted-" + workload
		run := u.json("bench", workload, "--clients", "2", "--duration", "10m", "--timeout", "1m", "--prefix", prefix)
		until(t, "the workload runs", func() bool { return u.named(prefix) != "" })
		run.signal(os.Interrupt).fails(130, "CANCELLED")
		equal(t, u.named(prefix), "")
	}
}

func TestBenchRefusesBadInput(t *testing.T) {
	u := newUser(t)
	for line, phrase := range map[string]string{
		"reads":                                "unknown workload",
		"--clients 0":                          "--clients must be",
		"--duration 0":                         "--duration must be",
		"--prefix " + strings.Repeat("x", 256): "name limit",
	} {
		u.json(append([]string{"bench"}, strings.Fields(line)...)...).fails(2, "INVALID_ARGUMENT", phrase)
	}
}
