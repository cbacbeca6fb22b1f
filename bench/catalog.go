package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/bench/internal/report"
)

// The endpoints that a side's clients are given.
const (
	allNodes   = "all"
	leaderOnly = "leader"
	pinned     = "pinned" // one node each, evenly
)

// side is a system with a choice of endpoints.
type side struct{ system, endpoints string }

type workload struct {
	name, about string
	// unit ends in "/s" if more is better.
	unit      string
	must, aim float64
	// sides begins with dfnode, which is compared with the system of the second.
	sides []side
	setup setup
	// fresh gives each run a new cluster.
	fresh            bool
	clients, workers int
	runs             int
	duration         time.Duration
	measure          func(*trial, context.Context) (report.Sample, error)
}

// as returns a variant, which has no targets.
func (w workload) as(name, about string) workload {
	w.name, w.about, w.must, w.aim = name, about, 0, 0
	return w
}

func (w workload) on(sides ...side) workload {
	w.sides = sides
	return w
}

func (w workload) with(s setup) workload {
	w.setup = s
	return w
}

func catalog(o options) []workload {
	ours, theirs, theirLeader := side{dfnodeName, allNodes}, side{etcdName, allNodes}, side{etcdName, leaderOnly}
	three, runs, faults := []side{ours, theirs, theirLeader}, pick(o, 5, 3), pick(o, 9, 5)
	writes := workload{name: "writes-256", about: "256 clients set 256-byte values", unit: "writes/s", must: 2.3, aim: 5,
		sides: three, clients: 256, runs: runs, measure: (*trial).writeRate}
	sync := workload{name: "sync-256", about: "a round of 256 parties", unit: "ms", must: 2.6, aim: 8,
		sides: three, clients: 256, runs: runs, measure: (*trial).roundTime}
	join := workload{name: "keyed-join", about: "two components of 64 float32, in batches of 256", unit: "tuples/s", must: 9, aim: 12,
		sides: three, setup: setup{etcdArgs: []string{"--max-txn-ops=1024"}}, clients: 8, workers: 32, runs: runs, measure: (*trial).joinRate}
	kill := workload{name: "failover-kill", about: "from kill -9 of the leader to the next acknowledged write", unit: "ms", must: 50, aim: 100,
		sides: []side{ours, theirs}, clients: 1, runs: faults, measure: (*trial).killOutage}
	freeze := workload{name: "failover-freeze", about: "the same with SIGSTOP", unit: "ms", must: 1, aim: 2,
		sides: kill.sides, clients: 1, runs: faults, measure: (*trial).freezeOutage}
	latency := workload{name: "write-latency", about: "the median write of one client", unit: "ms", must: 0.8, aim: 1.2,
		sides: three, clients: 1, runs: runs, duration: pick(o, 3*time.Second, 2*time.Second), measure: (*trial).writeLatency}
	reads := workload{name: "reads-256", about: "256 clients each read a key, linearizably", unit: "reads/s", must: 1.8, aim: 4,
		sides: three, clients: 256, runs: runs, measure: (*trial).readRate}
	read := workload{name: "read-latency", about: "the median read of one client", unit: "ms", must: 0.9, aim: 1.5,
		sides: three, clients: 1, runs: runs, duration: latency.duration, measure: (*trial).readLatency}
	memory := workload{name: "memory", about: "the leader's resident size after equal numbers of writes", unit: "MiB", must: 1, aim: 2,
		sides: three, setup: setup{etcdArgs: []string{"--auto-compaction-retention=1s"}}, fresh: true, clients: 256, runs: pick(o, 3, 1), measure: (*trial).memory}

	spread := []side{{dfnodeName, pinned}, {etcdName, pinned}}
	equal, slow, secure := setup{electionTimeout: o.electionTimeout}, setup{syncDelay: 2 * time.Millisecond}, setup{tls: true}
	double := sync.as("double-barrier", "sync-256 against etcd's own DoubleBarrier")
	double.measure = (*trial).doubleBarrierTime
	equalFreeze := freeze.as("equal-timeouts-freeze", "failover-freeze, likewise").with(equal)
	equalFreeze.must, equalFreeze.aim = 1, 1.5
	all := []workload{
		writes, reads, sync, join, kill, freeze, latency, read, memory,
		writes.as("pinned-writes", "writes-256 with a third of the clients at each node").on(spread...),
		sync.as("pinned-sync", "sync-256, likewise").on(spread...),
		kill.as("equal-timeouts-kill", "failover-kill with --election-timeout on both sides").with(equal),
		equalFreeze,
		double,
		writes.as("slow-disk-writes", "writes-256 with 2 ms added to every sync").with(slow),
		sync.as("slow-disk-sync", "sync-256, likewise").with(slow),
		latency.as("slow-disk-latency", "write-latency, likewise").with(slow),
		writes.as("tls-writes", "writes-256 with mutual TLS").with(secure),
		sync.as("tls-sync", "sync-256, likewise").with(secure),
		latency.as("tls-latency", "write-latency, likewise").with(secure),
	}
	for _, parties := range []int{8, 64, 256, 1000, 10000} {
		w := sync.as(fmt.Sprint("rounds-", parties), "a round of so many parties, beside a bare gRPC echo").on(ours, theirs, theirLeader, side{system: echoName})
		w.clients, w.workers = min(parties, 1000), parties
		all = append(all, w)
	}
	all = append(all,
		workload{name: "release-kill", about: "from kill -9 of the leader to the release of 256 parties", unit: "ms",
			sides: []side{ours}, clients: 256, runs: faults, measure: (*trial).releaseAfterKill},
		workload{name: "big-state", about: "the longest write during a snapshot of 1 GiB, and the time to restart", unit: "ms",
			sides: []side{ours}, setup: setup{dfnodeArgs: []string{"--log-format=json"}}, fresh: true, runs: 1, measure: (*trial).bigState},
		workload{name: "soak", about: "memory and disk under a fixed moderate load", unit: "growth",
			sides: []side{ours}, fresh: true, runs: 1, duration: pick(o, 20*time.Minute, 2*time.Minute), measure: (*trial).soak},
	)
	return append(all, originals(o)...)
}
