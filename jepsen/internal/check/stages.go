package check

import (
	"maps"
	"slices"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// The kinds of op in the stages workload.
const (
	Generate = "generate"
	Score    = "score"
	Share    = "share"
	Rest     = "take-rest"
	Account  = "account"
)

// Sample is a key, with the reward that was written or delivered for it.
type Sample struct {
	Key    string `json:"key"`
	Group  string `json:"group,omitempty"`
	Reward int64  `json:"reward,omitempty"`
}

// StageCall is the input of each.
type StageCall struct {
	Samples []Sample `json:"samples,omitempty"`
	// Part names a share of a round, or a take.
	Part      string `json:"part,omitempty"`
	GroupSize int    `json:"group_size,omitempty"`
}

// StageResult is the output of each. Removed counts the keys that were stale or set aside.
type StageResult struct {
	Samples []Sample `json:"samples,omitempty"`
	Removed int      `json:"removed,omitempty"`
}

// Stages checks the stages workload.
var Stages = Check{
	Name: "stages", Unit: "samples",
	Promise: "A sample is scored under one claim, reaches one trainer with its whole group, or is counted as stale or set aside. A share never changes.",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("stages")) {
			s := stages{Verdict: v, name: ops[0].Object, scored: map[string]int64{}, offered: map[Sample]bool{}, parts: map[string][]Sample{}, partOf: map[string]string{}}
			// Each kind refers only to the kinds before it.
			for _, kind := range []string{Generate, Score, Share, Rest, Account} {
				for _, op := range ops {
					if op.Kind == kind && (op.Outcome == history.OK || op.Outcome == history.Unknown && kind == Score) {
						s.follow(op)
					}
				}
			}
		}
	},
}

type stages struct {
	*Verdict
	name      string
	generated int
	// scored has the rewards that were acknowledged, and offered also those of unknown outcome.
	scored  map[string]int64
	offered map[Sample]bool
	parts   map[string][]Sample
	partOf  map[string]string
}

func (s *stages) follow(op history.Op) {
	call, result := decode[StageCall, StageResult](s.Verdict, op)
	switch op.Kind {
	case Generate:
		s.generated += len(call.Samples)
		s.Examined += len(call.Samples)
	case Score:
		for _, sample := range call.Samples {
			if s.offered[sample] = true; op.Outcome != history.OK {
				continue
			}
			if _, twice := s.scored[sample.Key]; twice {
				s.violate("%s accepted rewards for key %q under two claims", s.name, sample.Key)
			}
			s.scored[sample.Key] = sample.Reward
		}
	case Account:
		if len(s.partOf)+result.Removed != s.generated {
			s.violate("%s was given %d samples, delivered %d and counts %d as removed", s.name, s.generated, len(s.partOf), result.Removed)
		}
	default:
		s.deliver(call, result.Samples)
	}
}

func (s *stages) deliver(call StageCall, samples []Sample) {
	if earlier, again := s.parts[call.Part]; again {
		if !slices.Equal(earlier, samples) {
			s.violate("%s gave %v as %s, and also %v", s.name, earlier, call.Part, samples)
		}
		return
	}
	s.parts[call.Part] = samples
	members := map[string]int{}
	for _, sample := range samples {
		if other, twice := s.partOf[sample.Key]; twice {
			s.violate("%s delivered key %q in both %s and %s", s.name, sample.Key, other, call.Part)
		}
		if reward, known := s.scored[sample.Key]; known && reward != sample.Reward || !s.offered[Sample{Key: sample.Key, Reward: sample.Reward}] {
			s.violate("%s delivered key %q with the reward %d, which is not the one it accepted", s.name, sample.Key, sample.Reward)
		}
		s.partOf[sample.Key] = call.Part
		members[sample.Group]++
	}
	for _, group := range slices.Sorted(maps.Keys(members)) {
		if members[group] != call.GroupSize {
			s.violate("%s delivered %d of group %q in %s", s.name, members[group], group, call.Part)
		}
	}
}
