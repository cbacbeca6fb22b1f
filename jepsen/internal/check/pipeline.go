package check

import (
	"maps"
	"slices"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// Pipeline follows each tuple from its producers to its consumer. Its ops are those of the barrier
// model, with digests for values and leases that do run out.
var Pipeline = Check{
	Name: "pipeline", Promise: "Every acknowledged tuple is consumed exactly once and whole, and leased tuples outlive their consumer.", Unit: "tuples",
	judge: func(h *history.History, v *Verdict) {
		finished := finishedRounds(h)
		for _, ops := range history.ByObject(h.From("pipeline")) {
			p := pipeline{Verdict: v, name: ops[0].Object, tuples: map[string]*journey{}, leases: map[int][]model.Tuple{}}
			// Each kind refers only to the kinds before it.
			for _, kind := range []string{model.Insert, model.Take, model.Ack} {
				for _, op := range ops {
					if op.Kind == kind && (op.Outcome == history.OK || op.Outcome == history.Unknown) {
						p.follow(op)
					}
				}
			}
			for _, key := range slices.Sorted(maps.Keys(p.tuples)) {
				p.judge(key, finished[p.name])
			}
		}
	},
}

type pipeline struct {
	*Verdict
	name   string
	tuples map[string]*journey
	leases map[int][]model.Tuple // by take
	// blindTakes is how many tuples may have gone to plain takes of unknown outcome.
	blindTakes int
}

// journey is what became of one key. A delivery is known by its count.
type journey struct {
	values               map[int]string
	acknowledged, needed int // components
	delivered, consumed  []int
	maybeConsumed        bool
}

func (p *pipeline) follow(op history.Op) {
	call, result := decode[model.BarrierCall, model.BarrierResult](p.Verdict, op)
	known := op.Outcome == history.OK
	switch op.Kind {
	case model.Insert:
		for i, key := range call.Keys[:min(len(call.Keys), len(call.Values))] {
			if p.tuples[key] == nil {
				p.tuples[key] = &journey{values: map[int]string{}, needed: call.Components}
			}
			if p.tuples[key].values[call.Component] = call.Values[i]; known {
				p.tuples[key].acknowledged++
			}
		}
	case model.Take:
		if !known && !call.Leased {
			p.blindTakes += call.Count
		}
		for _, tuple := range result.Tuples {
			p.deliver(call, tuple)
		}
	case model.Ack:
		for _, tuple := range p.leases[call.Take] {
			if j := p.tuples[tuple.Key]; known {
				j.consumed = append(j.consumed, tuple.Deliveries)
			} else {
				j.maybeConsumed = true
			}
		}
	}
}

func (p *pipeline) deliver(take model.BarrierCall, tuple model.Tuple) {
	j := p.tuples[tuple.Key]
	if j == nil {
		p.violate("%s delivered key %q, which no insert brought", p.name, tuple.Key)
		return
	}
	whole := len(tuple.Values) == j.needed
	for component, value := range tuple.Values {
		whole = whole && value == j.values[component]
	}
	if !whole {
		p.violate("%s delivered key %q with the values %v, not %v", p.name, tuple.Key, tuple.Values, j.values)
	}
	if slices.Contains(j.delivered, tuple.Deliveries) {
		p.violate("%s made delivery %d of key %q twice", p.name, tuple.Deliveries, tuple.Key)
	}
	j.delivered = append(j.delivered, tuple.Deliveries)
	if take.Leased {
		p.leases[take.Take] = append(p.leases[take.Take], tuple)
	} else {
		j.consumed = append(j.consumed, tuple.Deliveries)
	}
}

func (p *pipeline) judge(key string, drained bool) {
	p.Examined++
	switch j := p.tuples[key]; {
	case len(j.consumed) > 1:
		p.violate("%s had key %q consumed %d times", p.name, key, len(j.consumed))
	case len(j.consumed) == 1 && j.consumed[0] != slices.Max(j.delivered):
		p.violate("%s had key %q consumed at delivery %d, yet made delivery %d", p.name, key, j.consumed[0], slices.Max(j.delivered))
	case len(j.consumed) == 0 && !j.maybeConsumed && drained && j.acknowledged >= j.needed:
		if p.blindTakes--; p.blindTakes < 0 {
			p.violate("%s lost key %q: it was acknowledged to its producers and delivered %d times, and never consumed", p.name, key, len(j.delivered))
		}
	}
}
