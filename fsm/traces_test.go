package fsm

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

// trace is a scenario recorded from TensorFlow's Barrier; testdata/traces/README.md gives the format.
type trace struct {
	Name       string
	Components []struct {
		DType string
		Shape []int
	}
	Steps []traceStep
}

type traceStep struct {
	Op        string
	ID        json.RawMessage
	Component int
	Keys      []string
	Values    []json.RawMessage
	N         int64
	Small     bool `json:"allow_small_batch"`
	Cancel    bool `json:"cancel_pending_enqueues"`
	Want      struct {
		Code              codes.Code
		Ready, Incomplete int64
		Indices           []int64
		Keys              []string
		Values            [][]json.RawMessage
	}
}

func TestRecordedTraces(t *testing.T) {
	for file, scenarios := range map[string]int{"barrier.jsonl": 170, "barrier-departures.jsonl": 17} {
		lines := slices.Collect(bytes.Lines(must(os.ReadFile("../testdata/traces/" + file))))
		if len(lines) != scenarios {
			t.Fatalf("%s has %d scenarios, not %d", file, len(lines), scenarios)
		}
		for _, line := range lines {
			var scenario trace
			must(0, json.Unmarshal(line, &scenario))
			t.Run(scenario.Name, scenario.replay)
		}
	}
}

func (scenario trace) replay(t *testing.T) {
	var specs []tensor.Spec
	for _, component := range scenario.Components {
		specs = append(specs, tensor.Spec{DType: must(tensor.ParseDType(component.DType)), Shape: component.Shape})
	}
	r := newRig(t)
	caller, waiting := r.register(), map[string]callID{}
	r.do(caller, &pb.CreateBarrierRequest{Name: "b", Components: wire.SpecsToProto(specs)})
	for i, s := range scenario.Steps {
		var err error
		switch take := (&pb.TakeRequest{Name: "b", Count: s.N, AllowSmallBatch: s.Small}); s.Op {
		case "insert":
			err = r.outcome(r.start(caller, s.insert(specs)), nil)
		case "take":
			err = s.checkTake(r, r.start(caller, take), specs)
		case "take_start":
			waiting[string(s.ID)] = r.start(caller, take)
			r.waits(waiting[string(s.ID)])
		case "take_wait":
			err = s.checkTake(r, waiting[string(s.ID)], specs)
		case "close":
			err = r.outcome(r.start(caller, &pb.CloseBarrierRequest{Name: "b", CancelPending: s.Cancel}), nil)
		case "sizes":
			if b := r.barrier("b"); b.Ready != s.Want.Ready || b.Incomplete != s.Want.Incomplete {
				t.Fatalf("step %d: %d ready and %d incomplete, want %+v", i, b.Ready, b.Incomplete, s.Want)
			}
		default:
			t.Fatalf("step %d: unknown op %q", i, s.Op)
		}
		if code := codes.Code(fault.ToProto(err).GetCode()); code != s.Want.Code {
			t.Fatalf("step %d (%s): got %v (%v), want %v", i, s.Op, code, err, s.Want.Code)
		}
		r.restart()
	}
}

// insert sends each value in the shape that it has in the trace, which may be wrong on purpose.
func (s traceStep) insert(specs []tensor.Spec) *pb.InsertRequest {
	dtype := specs[min(max(s.Component, 0), len(specs)-1)].DType
	var values []tensor.Tensor
	for _, text := range s.Values {
		rank := len(text) - len(bytes.TrimLeft(text, "["))
		value, err := tensorjson.NewParser(tensor.Spec{DType: dtype, Shape: slices.Repeat([]int{tensor.Varying}, rank)}, 1<<20).Parse(text)
		if err != nil && s.Component >= 0 && s.Component < len(specs) {
			panic(err)
		}
		values = append(values, value)
	}
	return &pb.InsertRequest{Name: "b", Component: int64(s.Component), Keys: s.Keys, Values: must(wire.Pack(values))}
}

func (s traceStep) checkTake(r *rig, id callID, specs []tensor.Spec) error {
	var response pb.TakeResponse
	if err := r.outcome(id, &response); err != nil {
		return err
	}
	tuples := response.Tuples
	if !slices.Equal(tuples.Keys, s.Want.Keys) || !slices.Equal(tuples.Indices, s.Want.Indices) {
		r.t.Fatalf("took %v at %v, want %v at %v", tuples.Keys, tuples.Indices, s.Want.Keys, s.Want.Indices)
	}
	for component, column := range s.Want.Values {
		for i, got := range must(wire.Unpack(tuples.Values[component], len(tuples.Keys))) {
			if !got.Equal(must(tensorjson.NewParser(specs[component], 1<<20).Parse(column[i]))) {
				r.t.Fatalf("component %d of key %q is not %s", component, tuples.Keys[i], column[i])
			}
		}
	}
	return nil
}
