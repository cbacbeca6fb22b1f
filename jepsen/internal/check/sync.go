package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// The kinds of op of the sync workload.
const (
	Arrive    = "arrive"     // from an Arrival to the round that released it
	ReadRound = "read round" // from a RoundID to each party's value, by ID
)

// Arrival is a party's call. Its Value is unique in the round of the workload.
type Arrival struct {
	Point   string `json:"point"`
	Parties int    `json:"parties"`
	ID      string `json:"id"`
	Value   string `json:"value"`
}

// RoundID names a round of a sync point.
type RoundID struct {
	Point string `json:"point"`
	Round uint64 `json:"round"`
}

// Sync compares what parties were told with the rounds as the cluster remembers them.
var Sync = Check{
	Name: "sync", Promise: "A sync point releases no one early, everyone or no one, and counts no party that gave up.", Unit: "releases",
	judge: func(h *history.History, v *Verdict) {
		finished := finishedRounds(h)
		for _, ops := range history.ByObject(h.From("sync")) {
			s := syncPoints{Verdict: v, name: ops[0].Object, arrivals: map[string]*arrival{}}
			s.judge(ops, finished[s.name])
		}
	},
}

type syncPoints struct {
	*Verdict
	name     string
	arrivals map[string]*arrival // by value
}

type arrival struct {
	Arrival
	op            history.Op
	told, counted uint64 // rounds, or zero
}

func (s syncPoints) judge(ops []history.Op, allRead bool) {
	for _, op := range ops {
		if op.Kind == Arrive {
			in, round := decode[Arrival, uint64](s.Verdict, op)
			s.arrivals[in.Value] = &arrival{Arrival: in, op: op, told: round}
		}
	}
	for _, op := range ops {
		if op.Kind == ReadRound && op.Outcome == history.OK {
			s.release(decode[RoundID, map[string]string](s.Verdict, op))
		}
	}
	for _, value := range slices.Sorted(maps.Keys(s.arrivals)) {
		if a := s.arrivals[value]; allRead && a.op.Outcome == history.OK && a.counted == 0 {
			s.violate("%s released a call that is in no round: %v", s.name, a.op)
		}
	}
}

func (s syncPoints) release(id RoundID, parties map[string]string) {
	s.Examined++
	round := fmt.Sprintf("round %d of %s/%s", id.Round, s.name, id.Point)
	var members []*arrival
	for _, party := range slices.Sorted(maps.Keys(parties)) {
		a := s.arrivals[parties[party]]
		if a == nil || a.ID != party || a.Point != id.Point {
			s.violate("%s counts %q with the value %q, which no such call brought", round, party, parties[party])
			continue
		}
		switch {
		case a.counted != 0:
			s.violate("%s counts a call that round %d counts too: %v", round, a.counted, a.op)
		case a.op.Outcome != history.Unknown && a.told != id.Round:
			s.violate("%s released only some: it counts %v", round, a.op)
		}
		a.counted, members = id.Round, append(members, a)
	}
	if len(members) > 0 && len(parties) != members[0].Parties {
		s.violate("%s was released with %d parties, not %d", round, len(parties), members[0].Parties)
	}
	for _, first := range members {
		if late := slices.IndexFunc(members, func(a *arrival) bool { return a.op.Call > first.op.Return }); late >= 0 && first.op.Outcome == history.OK {
			s.violate("%s released %v before the call %v", round, first.op, members[late].op)
		}
	}
}
