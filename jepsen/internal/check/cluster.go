package check

import (
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// Hash is the output of an op of [history.Replicas], whose Actor is the node.
type Hash struct {
	Index uint64 `json:"index"`
	Hash  string `json:"hash"`
}

// The kinds of op of [history.Nodes].
const (
	Crash = "crash"
	// Recover begins when every fault is undone, and ends once every node is a voter again and all
	// have given their hash at one index.
	Recover = "recover"
	// Depose is the wait for another node to lead in place of one whose disk hangs.
	Depose = "depose"
)

// Replicas compares state hashes.
var Replicas = Check{
	Name: "replicas", Promise: "Replicas have equal state hashes at equal indexes.", Unit: "pairs of hashes",
	judge: func(h *history.History, v *Verdict) {
		type sample struct{ node, hash string }
		first := map[uint64]sample{}
		for _, op := range h.From(history.Replicas) {
			_, out := decode[struct{}, Hash](v, op)
			earlier, found := first[out.Index]
			if !found {
				first[out.Index] = sample{op.Actor, out.Hash}
				continue
			}
			if earlier.node != op.Actor {
				v.Examined++
			}
			if earlier.hash != out.Hash {
				v.violate("at index %d, %s has hash %.12s and %s has %.12s (%.3fs)", out.Index, earlier.node, earlier.hash, op.Actor, out.Hash, op.Return.Seconds())
			}
		}
	},
}

// Nodes looks for crashes.
var Nodes = Check{
	Name: "nodes", Promise: "No node stops without cause, a leader with a hung disk is replaced, and after healing all are voters that keep up.", Unit: "recoveries",
	judge: func(h *history.History, v *Verdict) {
		for _, op := range h.From(history.Nodes) {
			if op.Kind == Recover || op.Kind == Depose {
				v.Examined++
			}
			if op.Outcome != history.OK {
				v.violate("%s %s at %.3fs: %s", op.Actor, op.Kind, op.Return.Seconds(), op.Note)
			}
		}
	},
}

// Progress demands that every round ends, and that each workload has one after the last fault.
var Progress = Check{
	Name: "progress", Promise: "After healing, every wait that can finish does, and new work succeeds.", Unit: "rounds",
	judge: func(h *history.History, v *Verdict) {
		var healed time.Duration
		for _, op := range h.From(history.Faults) {
			if op.Object == "" { // and not a fault that is part of a round
				healed = max(healed, op.Return)
			}
		}
		worksAgain := map[string]bool{}
		for _, op := range h.From(history.Rounds) {
			if v.Examined++; op.Outcome != history.OK {
				v.violate("round %s, begun at %.3fs, failed at %.3fs: %s", op.Object, op.Call.Seconds(), op.Return.Seconds(), op.Note)
			} else if op.Call >= healed {
				worksAgain[op.Kind] = true
			}
		}
		for _, workload := range h.Workloads {
			if !worksAgain[workload] {
				v.violate("no round of %s began and finished after healing", workload)
			}
		}
	},
}
