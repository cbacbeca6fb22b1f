package fsm

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

func variableWrite(name string, action pb.VariableAction, value *pb.Tensor) *pb.UpdateVariablesRequest {
	return &pb.UpdateVariablesRequest{Writes: []*pb.VariableWrite{{Name: name, Action: action, Value: value}}}
}

// assignUnder gives each variable an int8, under a lock unless the token is zero.
func assignUnder(token uint64, names ...string) *pb.UpdateVariablesRequest {
	request := &pb.UpdateVariablesRequest{LockToken: token}
	for _, name := range names {
		request.Writes = append(request.Writes, &pb.VariableWrite{Name: name, Action: pb.VariableAction_VARIABLE_ACTION_ASSIGN, Value: int8Of(1)})
	}
	return request
}

func lockFor(lease time.Duration, names ...string) *pb.AcquireLockRequest {
	return &pb.AcquireLockRequest{Names: names, Lease: durationpb.New(lease), Holder: "h"}
}

func (r *rig) granted(id callID) uint64 {
	r.t.Helper()
	var response pb.AcquireLockResponse
	if err := r.outcome(id, &response); err != nil {
		r.t.Fatal(err)
	}
	return response.Token
}

func TestBadWritesToVariablesAreRefused(t *testing.T) {
	const assign, add = pb.VariableAction_VARIABLE_ACTION_ASSIGN, pb.VariableAction_VARIABLE_ACTION_ADD
	r := newRig(t)
	caller := r.register()
	r.do(caller, assignUnder(0, "v"))
	before, pair := r.int8Variables("v")["v"], wire.TensorToProto(tensor.Vector([]int8{1, 2}))
	for want, request := range map[string]*pb.UpdateVariablesRequest{
		"holds int8, not int64":   variableWrite("v", assign, wire.TensorToProto(tensor.Scalar(int64(1)))),
		"summed with int8:2":      variableWrite("v", add, pair),
		"not a number":            variableWrite("w", add, wire.TensorToProto(tensor.Scalar("text"))),
		"must have a value":       variableWrite("v", assign, nil),
		"unless it deletes":       variableWrite("v", pb.VariableAction_VARIABLE_ACTION_DELETE, pair),
		"unknown action 0":        variableWrite("v", 0, pair),
		"name is empty":           variableWrite("", assign, pair),
		"the tensor is malformed": variableWrite("v", assign, &pb.Tensor{Dtype: pb.DType_D_TYPE_INT8}),
		"written twice":           assignUnder(0, "v", "v"),
		"tests nothing":           {Conditions: []*pb.VariableCondition{{Name: "v"}}},
	} {
		r.fails(r.start(caller, request), fault.Invalid, want)
	}
	if r.int8Variables("v")["v"] != before {
		t.Fatal("the variable changed")
	}
	r.do(caller, variableWrite("v", assign, pair))
}

func TestAFullClusterRefusesAnUpdateWholeAndServesThoseThatTakeNoRoom(t *testing.T) {
	r := newRig(t)
	caller := r.register()
	r.do(caller, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxObjects: 2}})
	r.do(caller, assignUnder(0, "a"))
	r.fails(r.start(caller, assignUnder(0, "b", "c")), fault.Limit, "max_objects")
	r.do(caller, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxStateBytes: 1}})
	r.fails(r.start(caller, assignUnder(0, "b")), fault.Limit, "max_state_bytes")
	r.do(caller, variableWrite("a", pb.VariableAction_VARIABLE_ACTION_ADD, int8Of(1)))
	r.do(caller, variableWrite("a", pb.VariableAction_VARIABLE_ACTION_DELETE, nil))
	if left := r.int8Variables("a", "b", "c"); len(left) > 0 {
		t.Fatalf("%v is left", left)
	}
}

func TestALockFencesWrites(t *testing.T) {
	r := newRig(t)
	first, second := r.register(), r.register()
	request := lockFor(3*time.Second, "read", "written")
	request.Writes = &pb.LockWrites{Names: []string{"written"}}
	old := r.granted(r.start(first, request))
	r.do(first, assignUnder(old, "written", "unlocked"))
	r.fails(r.start(first, assignUnder(old, "written", "read")), fault.Locked, `locked for reading by "h"`)
	r.fails(r.start(second, assignUnder(0, "written")), fault.Locked, `"written": it is locked by "h"`)
	r.fails(r.start(second, &pb.ReleaseLockRequest{Name: "unlocked", Token: old}), fault.Invalid, "not one of the names")

	next := r.start(second, lockFor(time.Second, "written"))
	r.pass(2*time.Second, second)
	r.do(first, &pb.ExtendLockRequest{Name: "read", Token: old, Duration: durationpb.New(2 * time.Second)})
	r.restart()
	r.pass(2*time.Second-1, second)
	r.waits(next)
	r.pass(1, second)
	token := r.granted(next)
	if token <= old {
		t.Fatalf("token %d follows %d", token, old)
	}
	r.fails(r.start(first, assignUnder(old, "unlocked")), fault.LeaseLost, "not held")
	r.pass(time.Second - 1) // the wait was longer than the lease, and used none of it
	r.do(second, assignUnder(token, "written"))
	r.pass(1)
	r.fails(r.start(second, assignUnder(token, "written")), fault.LeaseLost, "not held")
	if r.Freeze().Summary().Objects["lock table"] > 0 {
		t.Fatal("the table has outlived its locks")
	}
}

func TestAWatchOfAVariableWakesWhenItComesAndGoes(t *testing.T) {
	r := newRig(t)
	caller, known := r.register(), uint64(0)
	for _, request := range []*pb.UpdateVariablesRequest{assignUnder(0, "v"), variableWrite("v", pb.VariableAction_VARIABLE_ACTION_DELETE, nil)} {
		watch := &pb.WatchVariableRequest{Name: "v", KnownVersion: known}
		if _, topic := r.Read(newCall(1, watch), 0); topic == nil || topic[0].Object != variableKind.Key("v") {
			t.Fatalf("the watch waits on %v", topic)
		}
		r.do(caller, request)
		var response pb.WatchVariableResponse
		if must(0, r.query(watch, &response)); response.Variable.Version == known {
			t.Fatalf("the watch returned %v", response.Variable)
		}
		known = response.Variable.Version
	}
}

func TestVariablesAndListsGoWithTheStepThatMadeThem(t *testing.T) {
	r := newRig(t)
	caller, update := r.register(), assignUnder(0, "older", "made")
	reserve := &pb.ReserveListRequest{Name: "l", Element: &pb.TensorSpec{Dtype: pb.DType_D_TYPE_INT8}, Capacity: 1, Step: "s"}
	update.Step = "s"
	r.do(caller, assignUnder(0, "older"))
	r.fails(r.start(caller, update), fault.NotFound, `step "s"`)
	r.do(caller, &pb.CreateGraphRequest{Name: "s", Nodes: []*pb.GraphNode{{Name: "n", Kind: pb.GraphNodeKind_GRAPH_NODE_KIND_TASK}}})
	r.do(caller, update)
	r.do(caller, assignUnder(0, "made"))
	r.do(caller, reserve)
	pop := r.start(caller, &pb.PopListRequest{Name: "l", Wait: true})
	r.restart()
	var listed pb.ListListsResponse
	if must(0, r.query(&pb.ListListsRequest{}, &listed)); listed.Lists[0].Step != "s" {
		t.Errorf("listed %v", listed.Lists)
	}
	r.do(caller, &pb.DeleteGraphRequest{Name: "s"})
	r.fails(pop, fault.Deleted, `list "l"`)
	if left := r.int8Variables("older", "made"); len(left) != 1 || left["older"].version == 0 {
		t.Fatalf("%v is left", left)
	}
}

const variablesFixture = "testdata/variables-v1.bin"

// withSharedState has the variable "v" under a lock that another awaits, a list of one, and a list with a waiting pop.
func withSharedState(t *testing.T) *rig {
	r := newRig(t)
	caller := r.register()
	r.do(caller, assignUnder(0, "v"))
	r.start(caller, lockFor(time.Hour, "v"))
	r.start(caller, lockFor(time.Hour, "v"))
	for _, name := range []string{"filled", "awaited"} {
		r.do(caller, &pb.ReserveListRequest{Name: name, Element: &pb.TensorSpec{Dtype: pb.DType_D_TYPE_INT8}, Capacity: 2})
	}
	r.do(caller, &pb.PushListRequest{Name: "filled", Values: []*pb.Tensor{int8Of(7)}})
	r.start(caller, &pb.PopListRequest{Name: "awaited", Wait: true})
	return r
}

func (r *rig) sharedState() (locks *pb.ListLocksResponse, all *pb.ListListsResponse, filled *pb.ReadListResponse) {
	locks, all, filled = &pb.ListLocksResponse{}, &pb.ListListsResponse{}, &pb.ReadListResponse{}
	must(0, errors.Join(r.query(&pb.ListLocksRequest{}, locks), r.query(&pb.ListListsRequest{}, all), r.query(&pb.ReadListRequest{Name: "filled"}, filled)))
	return locks, all, filled
}

func TestTheFixtureOfVariablesLocksAndListsStillOpens(t *testing.T) {
	if *rewriteFixtures {
		must(0, os.WriteFile(variablesFixture, withSharedState(t).snapshot(), 0o644))
	}
	r := newRig(t)
	must(0, r.Restore(bytes.NewReader(must(os.ReadFile(variablesFixture)))))
	locks, all, filled := r.sharedState()
	got := []int64{locks.Locks[0].HolderCount, locks.Locks[0].WaiterCount, all.Lists[0].WaitingPops, int64(filled.Stacked.Data[0]), int64(r.int8Variables("v")["v"].value)}
	if !slices.Equal(got, []int64{1, 1, 1, 7, 1}) {
		t.Fatalf("restored %v", got)
	}
}

func TestARestoreEndsLocksAndKeepsValues(t *testing.T) {
	r := withSharedState(t)
	before, _, _ := r.sharedState()
	old := before.Locks[0].Holders[0].Token
	r.Recover(r.Index(), 0, 1<<20)
	if locks, all, filled := r.sharedState(); len(locks.Locks) > 0 || all.Lists[0].WaitingPops > 0 || len(filled.Stacked.Data) != 1 || len(r.int8Variables("v")) != 1 {
		t.Fatalf("restored %v, %v and %v", locks, all, filled)
	}
	caller := r.register()
	r.fails(r.start(caller, assignUnder(old, "v")), fault.LeaseLost, "not held")
	// The lost future may have granted many more.
	if token := r.granted(r.start(caller, lockFor(time.Hour, "v"))); token < old+1<<30 {
		t.Fatalf("token %d follows %d", token, old)
	}
}

func TestALargeSumNeedsRoomForItsReply(t *testing.T) {
	r := newRig(t)
	caller := r.register()
	large := &pb.Tensor{Dtype: pb.DType_D_TYPE_INT8, Shape: []int64{1 << 20}, Data: make([]byte, 1<<20)}
	r.do(caller, variableWrite("a", pb.VariableAction_VARIABLE_ACTION_ASSIGN, large))
	r.do(caller, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxStateBytes: 3 << 19}})
	r.fails(r.start(caller, variableWrite("a", pb.VariableAction_VARIABLE_ACTION_ADD, large)), fault.Limit, "max_state_bytes")
}
