package check

import (
	"fmt"
	"hash/maphash"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// searchLimit bounds the search for one object's order. Reaching it is a violation.
const searchLimit = time.Minute

// state is a model's state, whose text tells it from every other. Its zero value is the first.
type state[Self, In, Out any] interface {
	Step(kind string, in In, out Out) []Self
	fmt.Stringer
}

// step is an op, or a part of one, for a model.
type step[In, Out any] struct {
	op   history.Op
	kind string
	in   In
	out  Out
	// label is short, for the picture.
	label string
}

// described saves writing a state out at each comparison.
type described[S any] struct {
	state S
	text  string
}

func porcupineModel[S state[S, In, Out], In, Out any]() porcupine.Model {
	seed := maphash.MakeSeed()
	describe := func(states ...S) (all []any) {
		for _, s := range states {
			all = append(all, described[S]{s, s.String()})
		}
		return all
	}
	text := func(s any) string { return s.(described[S]).text }
	model := porcupine.NondeterministicModel{
		Init: func() []any { return describe(*new(S)) },
		Step: func(from, input, _ any) []any {
			s := input.(step[In, Out])
			return describe(from.(described[S]).state.Step(s.kind, s.in, s.out)...)
		},
		Equal: func(a, b any) bool { return text(a) == text(b) },
		Hash:  func(s any) uint64 { return maphash.String(seed, text(s)) },
		// Porcupine shows states and metadata as HTML, and operations as text.
		DescribeState:             func(s any) string { return html.EscapeString(text(s)) },
		DescribeOperation:         func(input, _ any) string { return input.(step[In, Out]).label },
		DescribeOperationMetadata: func(op any) string { return html.EscapeString(fmt.Sprint(op)) },
	}
	return model.ToModel()
}

// linearize looks for an order of one object's steps that keeps to real time and to the model.
func linearize[S state[S, In, Out], In, Out any](v *Verdict, steps []step[In, Out], limit time.Duration) {
	if len(steps) == 0 {
		return
	}
	v.Examined++
	model, operations, object := porcupineModel[S](), operationsOf(steps), steps[0].op.Object
	switch porcupine.CheckOperationsTimeout(model, operations, limit) {
	case porcupine.Ok:
	case porcupine.Unknown:
		v.violate("%s is not shown to be linearizable: the search of its %d steps took over %v", object, len(steps), limit)
	case porcupine.Illegal:
		violation := Violation{Text: fmt.Sprintf("%s is not linearizable: no order of its %d steps, from %.3fs on, fits the model",
			object, len(steps), steps[0].op.Call.Seconds())}
		if len(v.First) < keptViolations {
			var page strings.Builder
			_, info := porcupine.CheckOperationsVerbose(model, operations, limit)
			if porcupine.Visualize(model, info, &page) == nil {
				violation.Page = page.String()
			}
		}
		v.add(violation)
	}
}

// operationsOf lets a step of unknown outcome last past all others, where it is as good as never
// taken. Each step gets the first row of the picture that is free.
func operationsOf[In, Out any](steps []step[In, Out]) (operations []porcupine.Operation) {
	var end time.Duration
	for _, s := range steps {
		end = max(end, s.op.Return+1)
	}
	var busyUntil []time.Duration
	for _, s := range steps {
		until := s.op.Return
		if s.op.Outcome == history.Unknown {
			until = end
		}
		row := slices.IndexFunc(busyUntil, func(busy time.Duration) bool { return busy < s.op.Call })
		if row < 0 {
			row, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[row] = until
		operations = append(operations, porcupine.Operation{ClientId: row, Input: s, Metadata: s.op, Call: int64(s.op.Call), Return: int64(until)})
	}
	return operations
}
