package check

import (
	"testing"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

func TestStages(t *testing.T) {
	a, b := Sample{"a", "g", 1}, Sample{"b", "g", 1}
	rewards := StageCall{Samples: []Sample{{Key: "a", Reward: 1}, {Key: "b", Reward: 1}}}
	made, scored, counted := op(Generate, rewards, ok, nil), op(Score, rewards, ok, nil), op(Account, nil, ok, StageResult{})
	share := func(part string, samples ...Sample) history.Op {
		return op(Share, StageCall{Part: part, GroupSize: 2}, ok, StageResult{Samples: samples})
	}
	run(t, Stages, "stages", []scenario{
		{"asked twice", "", ops(made, scored, share("0", a, b), share("0", a, b), counted)},
		{"lost", "delivered 0", ops(made, scored, counted)},
		{"scored twice", "two claims", ops(made, scored, scored)},
		{"changed", "and also", ops(made, scored, share("0", a, b), share("0", b, a))},
		{"in two shares", "in both", ops(made, scored, share("0", a, b), share("1", a, b))},
		{"split", "1 of group", ops(made, scored, share("0", a))},
		{"a late reward", "not the one", ops(made, scored, share("0", a, Sample{"b", "g", 2}))},
	})
}
