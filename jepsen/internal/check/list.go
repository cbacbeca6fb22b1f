package check

import (
	"fmt"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// List checks the list workload against the model.
var List = Check{
	Name: "list", Promise: "A list is a linearizable bounded stack, its waiting pops included.", Unit: "lists",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("list")) {
			var steps []step[[]int64, model.ListResult]
			for _, op := range ops {
				in, out := decode[[]int64, model.ListResult](v, op)
				if out.Outcome = op.Outcome; op.Outcome != history.NoEffect {
					label := fmt.Sprintf("%s %s → %s %s", op.Kind, op.Input, op.Outcome, op.Output)
					steps = append(steps, step[[]int64, model.ListResult]{op, op.Kind, in, out, label})
				}
			}
			linearize[model.List](v, steps, searchLimit)
		}
	},
}
