package check

import (
	"fmt"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// Store checks the store workload against the model.
var Store = Check{
	Name: "store", Promise: "A job's store is linearizable, its batches and waiting reads included.", Unit: "stores",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("store")) {
			linearize[model.Store](v, storeSteps(v, ops), searchLimit)
		}
	},
}

type storeStep = step[[]model.StoreOp, model.StoreResult]

func storeSteps(v *Verdict, ops []history.Op) (steps []storeStep) {
	for _, op := range ops {
		in, out := decode[[]model.StoreOp, []model.Found](v, op)
		var label string
		for _, part := range in {
			label += fmt.Sprintf("%s %s %s ", part.Action, part.Key, part.Value)
		}
		label += "→ " + op.Outcome
		for _, found := range out {
			label += fmt.Sprintf(" %q/%d", found.Value, found.Number)
		}
		if op.Outcome != history.NoEffect {
			steps = append(steps, storeStep{op, op.Kind, in, model.StoreResult{Outcome: op.Outcome, Results: out}, label})
		}
	}
	return steps
}
