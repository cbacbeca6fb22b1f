package main

import (
	"strings"
	"testing"

	"github.com/dfnode/dfnode/bench/internal/report"
)

func TestChoosingWorkloads(t *testing.T) {
	for line, want := range map[string]string{
		"": "writes-256 reads-256 sync-256 keyed-join failover-kill failover-freeze write-latency read-latency memory " +
			"equal-timeouts-freeze recovery restart original-tf-1 original-tf-8 original-jax original-init",
		"-w failover,rounds-1000":  "failover-kill failover-freeze rounds-1000",
		"-w write":                 "write-latency",
		"-w fail":                  `no workload is named "fail"; see --list`,
		"-w soak --only etcd":      `soak does not run on "etcd"`,
		"-w memory --only dfnode":  "memory",
		"--runs -1":                "counts and durations must be positive",
		"--quick failover --json ": `unexpected argument "failover"; choose workloads with --workloads`,
	} {
		var chosen []workload
		o, err := parseOptions(strings.Fields(line))
		if err == nil {
			chosen, err = choose(catalog(o), o)
		}
		var got []string
		for _, w := range chosen {
			got = append(got, w.name)
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestRatioIsAgainstTheBetterSide(t *testing.T) {
	side := func(system string, values ...float64) report.Side {
		var runs []report.Sample
		for _, value := range values {
			runs = append(runs, report.Sample{Value: value})
		}
		return report.Summarize(system, "", runs)
	}
	sides := []report.Side{side(dfnodeName, 900, 20, 10), side(etcdName, 10), side(etcdName, 40, 60)}
	for unit, want := range map[string]string{
		"writes/s": "w: 0.4x against etcd; MISSED the 0.5x that it must reach",
		"ms":       "w: 0.5x against etcd; reached the 0.5x that it must",
	} {
		result := report.Result{Workload: "w", Unit: unit, Must: 0.5, Sides: sides}
		if result.Compare(etcdName); result.Verdict() != want {
			t.Errorf("in %s: got %q, want %q", unit, result.Verdict(), want)
		}
	}
}
