package fsm

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var rewriteFixtures = flag.Bool("rewrite-fixtures", false, "write the fixtures of the present format, which must not have been released")

const (
	snapshotFixture = "testdata/snapshot-v1.bin"
	entryFixture    = "testdata/entry-v1.bin"
)

// fixtureEntry leaves a barrier with a tuple in each state, a waiting take and a waiting insert.
func fixtureEntry() *statepb.Entry {
	create := queueOf("q")
	create.Components = append(create.Components, create.Components[0])
	create.Options = &pb.BarrierOptions{Capacity: 2, MaxDeliveries: 1, DuplicateWindow: durationpb.New(time.Hour)}
	leased := &pb.TakeRequest{Name: "q", Count: 1, Lease: durationpb.New(time.Minute)}
	submission := &statepb.Submission{Caller: 1}
	for i, request := range []proto.Message{
		create, insertInto("q", 0, "aside", "leased", "ready", "unfinished"), insertInto("q", 1, "aside", "leased", "ready"),
		leased, &pb.ReleaseRequest{Name: "q", Lease: 1}, leased, takeOf(2), insertInto("q", 0, "waiting"), takeOf(-1),
	} {
		submission.Writes = append(submission.Writes, newCall(uint64(i+1), request))
	}
	return &statepb.Entry{Term: rigTerm, Time: int64(time.Second), Submissions: []*statepb.Submission{
		{Register: true}, submission, {Register: true}, otherKinds(2),
	}}
}

// otherKinds leaves a running job with a key and a waiting party, and an object of each other kind.
func otherKinds(caller uint64) *statepb.Submission {
	value, hour := &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Data: []byte{7}}, durationpb.New(time.Hour)
	nodes := []*pb.GraphNode{{Name: "a"}, {Name: "b", Inputs: []string{"a"}}}
	submission := &statepb.Submission{Caller: caller}
	for i, request := range []proto.Message{
		&pb.JoinJobRequest{Task: &pb.TaskID{Job: "j", Name: "a", Incarnation: 1}, JobSpec: &pb.JobSpec{MinSize: 2}},
		&pb.JoinJobRequest{Task: &pb.TaskID{Job: "j", Name: "b", Incarnation: 1}, JobSpec: &pb.JobSpec{MinSize: 2}},
		&pb.SetKeyRequest{Store: &pb.StoreID{Job: "j", Generation: 1}, Key: "k", Value: []byte("v")},
		&pb.ArriveRequest{Point: &pb.SyncPointID{Name: "p", Job: "j", Generation: 1}, Id: "a"},
		&pb.ArriveRequest{Point: &pb.SyncPointID{Name: "p"}, Id: "a", Parties: 1},
		&pb.UpdateVariablesRequest{Writes: []*pb.VariableWrite{{Name: "v", Action: pb.VariableAction_VARIABLE_ACTION_ASSIGN, Value: value}}},
		&pb.AcquireLockRequest{Names: []string{"v"}, Lease: hour},
		&pb.ReserveListRequest{Name: "l", Element: &pb.TensorSpec{Dtype: value.Dtype}, Capacity: 2},
		&pb.PushListRequest{Name: "l", Values: []*pb.Tensor{value}},
		&pb.AddFunctionRequest{Name: "f", Nodes: nodes},
		&pb.StartStepRequest{Name: "s", Function: "f"},
		&pb.ClaimNodeRequest{Name: "s", Lease: hour},
		&pb.SendTensorRequest{Step: "s", Key: "k", Tensor: value},
	} {
		submission.Writes = append(submission.Writes, newCall(uint64(i+1), request))
	}
	return submission
}

func TestTheFixturesOfFormatOneStillOpen(t *testing.T) {
	if *rewriteFixtures {
		r := newRigAt(t, 1)
		r.applyAt(1, fixtureEntry())
		must(0, os.WriteFile(entryFixture, must(Encode(1, fixtureEntry())), 0o644))
		must(0, os.WriteFile(snapshotFixture, r.snapshot(), 0o644))
	}
	replayed, restored := newRigAt(t, 1), newRig(t)
	must(replayed.Apply(1, rigTerm, must(os.ReadFile(entryFixture))))
	must(0, restored.Restore(bytes.NewReader(must(os.ReadFile(snapshotFixture)))))
	if replayed.Freeze().Hash() != restored.Freeze().Hash() {
		t.Fatal("the entry no longer leads to the state in the snapshot")
	}
	b := restored.barrier("q")
	if got := []int64{b.SetAside, b.Leased, b.Ready, b.Incomplete, b.WaitingTakes, b.WaitingInserts}; slices.Min(got) != 1 || slices.Max(got) != 1 {
		t.Fatalf("restored %v", b)
	}
	if kinds := restored.Freeze().Summary().Objects; len(kinds) != len(operations.Kinds()) || len(restored.LiveTasks()) != 2 {
		t.Fatalf("restored %v with the tasks %v, and the kinds are %q", kinds, restored.LiveTasks(), operations.Kinds())
	}
	restored.sent[1] = 9
	restored.do(1, insertInto("q", 1, "unfinished"))
	restored.took(callID{1, 7}, "ready", "unfinished")
}

func TestADamagedSnapshotIsRefusedAndTheStateKept(t *testing.T) {
	good := must(os.ReadFile(snapshotFixture))
	r, _, _ := withQueue(t)
	before := r.Freeze().Hash()
	damaged := [][]byte{append(slices.Clone(good), 0)}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x10
		damaged = append(damaged, flipped, good[:i])
	}
	for i, snapshot := range damaged {
		if err := r.Restore(bytes.NewReader(snapshot)); err == nil {
			t.Fatalf("damaged snapshot %d was accepted", i)
		}
	}
	if r.Freeze().Hash() != before {
		t.Fatal("the state changed")
	}
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	snapshot := must(os.ReadFile(snapshotFixture))
	snapshot[len(snapshotMagic)]++
	if err := New(operations, LatestLevel).Restore(bytes.NewReader(snapshot)); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a newer snapshot got %v", err)
	}
	if _, err := New(operations, LatestLevel).Apply(1, 1, []byte{LatestLevel + 1}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer entry got %v", err)
	}
}

func TestAnOwnerTakesItsObjectsWithIt(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, queueOf("owner"))
	change := &Tx{State: r.state, result: &Result{}}
	owned, _, _ := barrierKind.Get(r.state, "q")
	change.RemoveObject(barrierKind.Key("q"))
	must(0, barrierKind.Create(change, "q", owned, barrierKind.Key("owner")))
	take := r.start(consumer, takeOf(1))
	r.restart()
	r.do(producer, &pb.DeleteBarrierRequest{Name: "owner"})
	if r.outcome(take, nil) == nil || r.state.objects.Len() != 0 {
		t.Fatal("the owned barrier is still there")
	}
}

func FuzzRestore(f *testing.F) {
	f.Add(must(os.ReadFile(snapshotFixture)))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		r := newRig(t)
		if r.Restore(bytes.NewReader(snapshot)) == nil {
			r.pass(callerTTL)
			r.restart()
		}
	})
}

// FuzzCall gives each method arbitrary bytes. Nothing may crash, and the state must survive a snapshot.
func FuzzCall(f *testing.F) {
	paths := operations.Methods()
	for _, call := range fixtureEntry().Submissions[1].Writes {
		f.Add(uint8(slices.Index(paths, call.Method)), call.Request)
	}
	f.Fuzz(func(t *testing.T, method uint8, request []byte) {
		r := newRigAt(t, 1)
		r.applyAt(1, fixtureEntry())
		call := &pb.Call{Number: 10, Method: paths[int(method)%len(paths)], Request: request}
		_, _ = r.Read(call, 0)
		if r.CheckWrite(call) != nil {
			return // the leader would not log it
		}
		r.submit(&statepb.Submission{Caller: 1, Writes: []*pb.Call{call}})
		r.pass(time.Minute, 1)
		hash, size := r.Freeze().Hash(), r.Size()
		if r.restart(); r.Freeze().Hash() != hash || r.Size() != size {
			t.Fatal("the state changed across a snapshot")
		}
	})
}
