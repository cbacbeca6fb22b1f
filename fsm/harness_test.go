package fsm

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/graph"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/tensor"
)

const rigTerm = 3

// operations is the table of package ops, which imports this one, and so is set from outside.
var operations *Table

func UseTable(table *Table) { operations = table }

// The kinds of package ops, with what the tests look at in their objects.
const (
	barrierKind  Kind[Object]    = "barrier"
	listKind     Kind[Object]    = "list"
	variableKind Kind[Object]    = "variable"
	jobKind      Kind[jobView]   = JobKind
	graphKind    Kind[graphView] = "graph"
)

type jobView interface {
	Object
	Name() string
	Summary() *pb.Job
	Events(now time.Duration, after uint64, wait bool) ([]*pb.JobEvent, error)
	Tasks(from string) iter.Seq[*pb.Task]
	Status(id *pb.TaskID, known uint64) (*pb.TaskStatus, error)
}

type graphView interface {
	Object
	Job() string
	Layout() *graph.Layout
	Describe(now time.Duration) *pb.Graph
	Events(from int) iter.Seq2[int, *pb.GraphEvent]
}

var clusterLimits = []string{"max_state_bytes", "max_objects", "max_callers", "max_waits"}

type callID struct{ caller, number uint64 }

// rig feeds a machine as a leader would, and keeps the answers.
type rig struct {
	*machine
	t       testing.TB
	now     time.Duration
	answers map[callID]*pb.Reply
	sent    map[uint64]uint64  // the last number of each caller
	applied func(entry []byte) // may be nil
	// asks holds the latest of each caller, which signs at once unless the rig is silent.
	asks   map[uint64]uint64
	silent bool
}

func newRig(t testing.TB) *rig { return newRigAt(t, LatestLevel) }

// newRigAt returns a rig whose cluster works at a format level.
func newRigAt(t testing.TB, level uint32) *rig {
	r := &rig{machine: newMachine(operations, LatestLevel), t: t, answers: map[callID]*pb.Reply{}, sent: map[uint64]uint64{}, asks: map[uint64]uint64{}}
	r.state.levelRaises = level - 1
	r.level.Store(level)
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) applyAt(index uint64, entry *statepb.Entry) *Result {
	r.t.Helper()
	data := must(Encode(r.state.level(), entry))
	result, err := r.Apply(index, rigTerm, data)
	if err != nil {
		r.t.Fatal(err)
	}
	if r.applied != nil {
		r.applied(data)
	}
	for _, answer := range result.Answers {
		id, reply := callID{answer.Caller, answer.Number}, answer.Reply.Encode(answer.Number)
		if first := r.answers[id]; first != nil && !proto.Equal(first, reply) {
			r.t.Fatalf("call %v was answered %v, and then %v", id, first, reply)
		}
		r.answers[id] = reply
	}
	var signs []*statepb.Submission
	for _, ask := range result.Asks {
		r.asks[ask.Caller] = max(r.asks[ask.Caller], ask.Number)
		signs = append(signs, &statepb.Submission{Caller: ask.Caller, Sign: ask.Number})
	}
	if len(signs) > 0 && !r.silent {
		r.applyAt(index+1, &statepb.Entry{Submissions: signs})
	}
	return result
}

func (r *rig) submit(submission *statepb.Submission) Receipt {
	r.t.Helper()
	return r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Time: int64(r.now), Submissions: []*statepb.Submission{submission}}).Receipts[0]
}

// pass lets time go by, with the given callers present at its end.
func (r *rig) pass(d time.Duration, present ...uint64) {
	r.now += d
	r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Time: int64(r.now), Present: present})
}

func (r *rig) register() uint64 {
	r.t.Helper()
	receipt := r.submit(&statepb.Submission{Register: true})
	if receipt.Err != nil {
		r.t.Fatal(receipt.Err)
	}
	return receipt.Caller
}

// newCall finds the method by the name of its request.
func newCall(number uint64, request proto.Message) *pb.Call {
	name := strings.TrimSuffix(string(request.ProtoReflect().Descriptor().Name()), "Request")
	for path := range operations.methods {
		if strings.HasSuffix(path, "/"+name) {
			return &pb.Call{Number: number, Method: path, Request: must(proto.Marshal(request))}
		}
	}
	panic("no method takes a " + name + "Request")
}

// start sends a caller's next write.
func (r *rig) start(caller uint64, request proto.Message) callID {
	r.t.Helper()
	r.sent[caller]++
	if err := r.submit(&statepb.Submission{Caller: caller, Writes: []*pb.Call{newCall(r.sent[caller], request)}}).Err; err != nil {
		r.t.Fatal(err)
	}
	return callID{caller, r.sent[caller]}
}

// outcome decodes the answer to a call, which must have one, into response if that is not nil.
func (r *rig) outcome(id callID, response proto.Message) error {
	r.t.Helper()
	if r.answers[id] == nil {
		r.t.Fatalf("call %v has no answer", id)
	}
	return decodeReply(r.answers[id], response)
}

func decodeReply(reply *pb.Reply, response proto.Message) error {
	if reply.Error != nil || response == nil {
		return fault.FromProto(reply.Error)
	}
	return proto.Unmarshal(reply.Response, response)
}

// do runs a write that must succeed at once.
func (r *rig) do(caller uint64, request proto.Message) {
	r.t.Helper()
	if err := r.outcome(r.start(caller, request), nil); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) fails(id callID, kind fault.Kind, text string) {
	r.t.Helper()
	if err := r.outcome(id, nil); r.state.level() > 1 && kind == fault.Limit && slices.Contains(clusterLimits, text) && fault.Fact(err, fault.FactLimit) != text {
		r.t.Fatalf("call %v: %v does not name its limit as a fact", id, err)
	}
	if err := r.outcome(id, nil); !kind.Has(err) || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("call %v: got %v, want %v saying %q", id, err, kind, text)
	}
}

func (r *rig) waits(id callID) {
	r.t.Helper()
	if r.answers[id] != nil {
		r.t.Fatalf("call %v should wait, but got %v", id, r.answers[id])
	}
}

func (r *rig) query(request, response proto.Message) error {
	r.t.Helper()
	reply, topic := r.Read(newCall(1, request), 0)
	if topic != nil {
		r.t.Fatalf("the read waits on %v", topic)
	}
	return decodeReply(reply.Encode(1), response)
}

func (r *rig) barrier(name string) *pb.Barrier {
	r.t.Helper()
	var response pb.GetBarrierResponse
	if err := r.query(&pb.GetBarrierRequest{Name: name}, &response); err != nil {
		r.t.Fatal(err)
	}
	return response.Barrier
}

func (r *rig) snapshot() []byte {
	var saved bytes.Buffer
	must(r.Freeze().WriteTo(&saved))
	return saved.Bytes()
}

// restart replaces the machine with one restored from its snapshot.
func (r *rig) restart() {
	r.t.Helper()
	restored := newMachine(operations, LatestLevel)
	if err := restored.Restore(bytes.NewReader(r.snapshot())); err != nil {
		r.t.Fatal(err)
	}
	r.machine = restored
}

// queueOf defines a barrier of one int32, whose keys are ready as soon as they are inserted.
func queueOf(name string) *pb.CreateBarrierRequest {
	return &pb.CreateBarrierRequest{Name: name, Components: []*pb.TensorSpec{{Dtype: pb.DType_D_TYPE_INT32}}}
}

func insertInto(name string, component int64, keys ...string) *pb.InsertRequest {
	values := make([]tensor.Tensor, len(keys))
	for i := range values {
		values[i] = tensor.Scalar(int32(i))
	}
	return &pb.InsertRequest{Name: name, Component: component, Keys: keys, Values: must(wire.Pack(values))}
}

func (r *rig) took(id callID, keys ...string) {
	r.t.Helper()
	var response pb.TakeResponse
	if err := r.outcome(id, &response); err != nil || strings.Join(response.Tuples.Keys, ",") != strings.Join(keys, ",") {
		r.t.Fatalf("call %v took %v, %v; want %v", id, response.GetTuples().GetKeys(), err, keys)
	}
}
