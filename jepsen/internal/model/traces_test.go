package model

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

type trace struct {
	Name       string
	Components []struct{ Shape []int }
	Steps      []traceStep
}

type traceStep struct {
	Op        string
	ID        json.RawMessage
	Component int
	Keys      []string
	Values    []json.RawMessage
	N         int
	Small     bool `json:"allow_small_batch"`
	Cancel    bool `json:"cancel_pending_enqueues"`
	Want      struct {
		Code              string
		Indices           []int64
		Keys              []string
		Ready, Incomplete int
	}
}

// The model knows no tensors, so every value here is "v", and a refused insert is only required to
// change nothing unless the model sees a duplicate in it.
func TestBarrierAgreesWithTensorFlow(t *testing.T) {
	recorded, err := os.ReadFile("../../../testdata/traces/barrier.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	steps := 0
	for line := range bytes.Lines(recorded) {
		var tr trace
		if err := json.Unmarshal(line, &tr); err != nil {
			t.Fatal(err)
		}
		var b Barrier
		for i, s := range tr.Steps {
			next := tr.step(b, i)
			if len(next) == 0 && s.Want.Code == "INVALID_ARGUMENT" {
				continue
			} else if len(next) != 1 {
				t.Fatalf("%s, step %d: the model has %d ways from %v", tr.Name, i, len(next), b)
			}
			b, steps = next[0], steps+1
			for len(b.line) > 0 && b.heads(b.line[0].Take) { // TensorFlow asks for no sign of life
				if !b.serveHead() || !b.failDrained() {
					t.Fatalf("%s, step %d: the model serves a waiting take otherwise", tr.Name, i)
				}
			}
		}
	}
	if steps < 1000 {
		t.Errorf("only %d steps were replayed", steps)
	}
}

func (tr trace) step(b Barrier, i int) []Barrier {
	s := tr.Steps[i]
	call := BarrierCall{
		Components: len(tr.Components), Component: s.Component, Keys: s.Keys, Values: slices.Repeat([]string{"v"}, len(s.Keys)),
		Take: i, Count: s.N, SmallBatch: s.Small, Cancel: s.Cancel,
	}
	partner := func(op string) int {
		return slices.IndexFunc(tr.Steps, func(other traceStep) bool { return other.Op == op && bytes.Equal(other.ID, s.ID) })
	}
	switch s.Op {
	case "take":
		if next := b.Step(Take, call, tr.result(s)); len(next) == 1 {
			return next[0].Step(LeaveLine, call, tr.result(s))
		}
		return nil
	case "take_start":
		return b.Step(Take, call, tr.result(tr.Steps[partner("take_wait")]))
	case "take_wait":
		return b.Step(LeaveLine, BarrierCall{Take: partner("take_start")}, tr.result(s))
	case "sizes":
		return b.Step(Sizes, call, BarrierResult{Outcome: OK, Ready: s.Want.Ready, Incomplete: s.Want.Incomplete, Waiting: len(b.line), Closed: b.closed})
	}
	if s.Component < 0 || s.Component >= call.Components {
		return nil
	}
	return b.Step(s.Op, call, tr.result(s))
}

func (tr trace) result(s traceStep) BarrierResult {
	result := BarrierResult{Outcome: map[string]string{"OK": OK, "CANCELLED": Closed, "OUT_OF_RANGE": Drained, "INVALID_ARGUMENT": Duplicate}[s.Want.Code]}
	for i, key := range s.Want.Keys {
		result.Tuples = append(result.Tuples, Tuple{s.Want.Indices[i], key, slices.Repeat([]string{"v"}, len(tr.Components)), 1})
	}
	return result
}
