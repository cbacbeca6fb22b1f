package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/nemesis"
	"github.com/dfnode/dfnode/jepsen/internal/workload"
)

const noFaults = "none"

type options struct {
	seed, seeds          uint64
	duration, recovery   time.Duration
	nodes, snapshotBytes int
	workloads, faults    []string
	bug                  string
	out                  string
	tls                  bool
}

// plan fills in from the seed whatever the options leave open.
func (o options) plan(seed uint64) (header history.Header, workloads []workload.Workload, faults []nemesis.Fault, err error) {
	if o.duration <= 0 || o.recovery <= 0 {
		return header, nil, nil, fmt.Errorf("--duration and --recovery must be positive, not %v and %v", o.duration, o.recovery)
	}
	if !slices.Contains([]int{0, 3, 5}, o.nodes) {
		return header, nil, nil, fmt.Errorf("--nodes must be 3 or 5, not %d", o.nodes)
	}
	workloads, err = choose("workload", workload.All(), o.workloads, workloadNames)
	if err == nil && !slices.Equal(o.faults, []string{noFaults}) {
		faults, err = choose("fault", nemesis.All(), o.faults, faultNames)
	}
	if err == nil && o.bug != "" {
		_, err = choose("bug", plantedBugs, []string{o.bug}, bugNames)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	header = history.Header{
		Seed: seed, Duration: o.duration, Bug: o.bug, TLS: o.tls, Command: o.command(seed),
		Nodes:           cmp.Or(o.nodes, oneOf(random, 3, 3, 5)),
		ElectionTimeout: oneOf(random, 250*time.Millisecond, 250*time.Millisecond, 500*time.Millisecond, time.Second),
		SnapshotBytes:   cmp.Or(o.snapshotBytes, oneOf(random, 8<<10, 32<<10, 128<<10)),
	}
	if header.Nodes > 3 {
		// On a small, busy machine, five nodes cannot finish an election any faster.
		header.ElectionTimeout = max(header.ElectionTimeout, 500*time.Millisecond)
	}
	header.Mixed, faults = o.mixVersions(seed, faults)
	for _, w := range workloads {
		header.Workloads = append(header.Workloads, w.Name)
	}
	for _, f := range faults {
		header.Faults = append(header.Faults, f.Name)
	}
	return header, workloads, faults, err
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (o options) command(seed uint64) string {
	command := fmt.Sprintf("go run ./jepsen --seed %d --duration %v", seed, o.duration)
	if o.nodes != 0 {
		command += fmt.Sprint(" --nodes ", o.nodes)
	}
	if o.tls {
		command += " --tls"
	}
	for _, flag := range [][2]string{{"workloads", strings.Join(o.workloads, ",")}, {"faults", strings.Join(o.faults, ",")}, {"bug", o.bug}} {
		if flag[1] != "" {
			command += fmt.Sprintf(" --%s %s", flag[0], flag[1])
		}
	}
	return command
}

func workloadNames(w workload.Workload) []string { return []string{w.Name} }
func faultNames(f nemesis.Fault) []string        { return []string{f.Name, string(f.Layer)} }

// choose returns the rows of a table that go by any of the names wanted, and all if none is.
func choose[Row any](what string, table []Row, wanted []string, names func(Row) []string) (chosen []Row, err error) {
	var known []string
	for _, row := range table {
		known = append(known, names(row)...)
		if len(wanted) == 0 || slices.ContainsFunc(names(row), func(name string) bool { return slices.Contains(wanted, name) }) {
			chosen = append(chosen, row)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			slices.Sort(known)
			return nil, fmt.Errorf("there is no %s %.60q; there are: %s", what, name, strings.Join(slices.Compact(known), ", "))
		}
	}
	return chosen, nil
}
