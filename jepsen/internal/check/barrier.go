package check

import (
	"fmt"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// Barrier checks the barrier workload against the model.
var Barrier = Check{
	Name: "barrier", Promise: "Barriers are linearizable, with their lines of waiting takes.", Unit: "barriers",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("barrier")) {
			linearize[model.Barrier](v, barrierSteps(v, ops), searchLimit)
		}
	},
}

type barrierStep = step[model.BarrierCall, model.BarrierResult]

func barrierSteps(v *Verdict, ops []history.Op) (steps []barrierStep) {
	takenAt := map[string]int64{}
	for _, op := range ops {
		call, result := decode[model.BarrierCall, model.BarrierResult](v, op)
		call.TakenAt, result.Outcome = takenAt, op.Outcome
		for _, tuple := range result.Tuples {
			for _, value := range tuple.Values {
				takenAt[value] = tuple.Index
			}
		}
		delete(takenAt, "") // which stands for a missing value
		label := barrierLabel(op.Kind, call, result)
		switch {
		case op.Kind == model.Insert && (len(call.Keys) != len(call.Values) || call.Component < 0 || call.Component >= call.Components), call.Count < 0:
			v.violate("the model has no rule for %v", op)
		case op.Kind == model.Take:
			steps = append(steps, barrierStep{op, model.Take, call, result, label}, barrierStep{op, model.LeaveLine, call, result, fmt.Sprint("end #", call.Take)})
		case op.Outcome != history.NoEffect:
			steps = append(steps, barrierStep{op, op.Kind, call, result, label})
		}
	}
	return steps
}

func barrierLabel(kind string, call model.BarrierCall, result model.BarrierResult) string {
	outcome := result.Outcome
	switch kind {
	case model.Insert:
		kind = fmt.Sprintf("insert %d %v=%v", call.Component, call.Keys, call.Values)
	case model.Take:
		kind = fmt.Sprintf("#%d take %d", call.Take, call.Count)
	case model.Ack, model.Release:
		kind = fmt.Sprintf("%s #%d", kind, call.Take)
	case model.Sizes:
		outcome = fmt.Sprintf("R%d I%d L%d W%d", result.Ready, result.Incomplete, result.Leased, result.Waiting)
	}
	for _, tuple := range result.Tuples {
		outcome += fmt.Sprintf(" %s=%v", tuple.Key, tuple.Values)
	}
	return kind + " → " + outcome
}
