package fsm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	restoreSeeds = 6
	// rigClock is a wall clock, in microseconds.
	rigClock = 1_700_000_000_000_000
)

func (r *rig) control(term uint64, command *statepb.Control) *Result {
	return must(r.Apply(r.Index()+1, term, must(Encode(1, &statepb.Entry{Control: command}))))
}

func (r *rig) sendPiece(upload uint64, number int, data []byte) error {
	piece := &statepb.RestorePiece{Upload: upload, Number: uint64(number), Data: data}
	return r.control(rigTerm, &statepb.Control{Command: &statepb.Control_RestorePiece{RestorePiece: piece}}).Refusal
}

func (r *rig) swap(term uint64, restore *statepb.Restore) error {
	return r.control(term, &statepb.Control{Command: &statepb.Control_Restore{Restore: restore}}).Refusal
}

// restoreFrom restores a snapshot in four pieces. As the term that follows a restore would, it lets time go on.
func (r *rig) restoreFrom(snapshot []byte, clock uint64, betweenPieces func()) {
	r.t.Helper()
	for number, piece := range slices.Collect(slices.Chunk(snapshot, len(snapshot)/4+1)) {
		must(0, r.sendPiece(1, number, piece))
		betweenPieces()
	}
	if err := r.swap(rigTerm, &statepb.Restore{Upload: 1, Force: true, Clock: clock, Seed: rand.New(rand.NewPCG(clock, 0)).Uint64()}); err != nil {
		r.t.Fatal(err)
	}
	r.now, r.state.restoredInTerm = r.state.Now, 0
}

// goOn plays more random writes, from new callers.
func (s *script) goOn(write func(*script) proto.Message, steps int) {
	for s.callers = nil; steps > 0; steps-- {
		submission := s.randomSubmission(write)
		s.note(submission, s.reference.submit(submission))
		if s.chance(10) {
			s.reference.pass(time.Second, s.callers...)
		}
	}
}

func TestRandomStatesRestoreAlikeAndHonourNothingOld(t *testing.T) {
	for name, write := range workloads {
		for seed := range uint64(restoreSeeds) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				s := &script{Rand: rand.New(rand.NewPCG(seed, 1)), reference: newRig(t)}
				for range 4 {
					checkRestore(t, s, write)
				}
			})
		}
	}
}

// checkRestore saves a state, lets it go on, and restores it on two replicas, one of which keeps restarting.
func checkRestore(t *testing.T, s *script, write func(*script) proto.Message) {
	r := s.reference
	s.goOn(write, 40)
	saved, oldTokens := r.snapshot(), lastTokens(r.state)
	s.goOn(write, 10)
	r.state.limits = defaultLimits
	issued, oldCaller := r.state.highestCounter(), r.state.lastCaller
	other := &rig{machine: r.machine, t: t}
	other.restart()

	clock := pick(s, issued+1, issued, 0)
	r.restoreFrom(saved, clock, func() {})
	other.restoreFrom(saved, clock, other.restart)
	if other.restart(); r.Freeze().Hash() != other.Freeze().Hash() || r.Size() != other.Size() {
		t.Fatal("the replicas differ")
	}
	if got := r.state; got.callers.Len()+got.waits.Len()+len(r.LiveTasks())+len(got.upload.pieces) > 0 {
		t.Fatalf("%d callers, %d waits, the tasks %v or an upload are left", got.callers.Len(), got.waits.Len(), r.LiveTasks())
	}
	if got := r.state; min(got.lastTicket, got.lastRevision, got.lastGeneration) <= issued || got.lastCaller == oldCaller {
		t.Fatalf("the counters %d, %d and %d are not all above %d, or caller IDs go on as they were", got.lastTicket, got.lastRevision, got.lastGeneration, issued)
	}
	for key, held := range r.state.objects.Scan {
		if held.revision <= issued {
			t.Fatalf("%s has the revision %d, which a watcher may have seen", key, held.revision)
		}
	}
	other.answers, other.sent = map[callID]*pb.Reply{}, map[uint64]uint64{}
	presentOldTokens(t, &script{Rand: s.Rand, reference: other}, write, oldTokens)
}

func lastTokens(s *State) (tokens []uint64) {
	for _, last := range []uint64{s.lastTicket, s.lastRevision} {
		for back := range min(last, 30) {
			tokens = append(tokens, last-back)
		}
	}
	return tokens
}

// presentOldTokens sends random writes that name a lease, claim or lock, with the last tokens in the backup.
func presentOldTokens(t *testing.T, s *script, write func(*script) proto.Message, tokens []uint64) {
	r := s.reference
	r.state.limits = defaultLimits
	caller := r.register()
	s.callers = []uint64{caller}
	for range 30 {
		request := write(s).ProtoReflect()
		for _, name := range []protoreflect.Name{"lease", "token"} {
			field := request.Descriptor().Fields().ByName(name)
			if field == nil || field.Kind() != protoreflect.Uint64Kind {
				continue
			}
			for _, token := range tokens {
				request.Set(field, protoreflect.ValueOfUint64(token))
				if answer := r.answers[r.start(caller, request.Interface())]; answer.GetError() == nil {
					t.Fatalf("%s %v was honoured", request.Descriptor().Name(), request)
				}
			}
		}
	}
}

func TestOneBackupRestoredTwiceIssuesNothingTwice(t *testing.T) {
	source, caller := withRunningJob(t)
	source.do(caller, queueOf("q"))
	source.do(caller, insertInto("q", 0, "k"))
	lease := &pb.TakeRequest{Name: "q", Count: 1, Lease: durationpb.New(time.Hour)}
	source.do(caller, lease)
	seen, callers := source.state.highestCounter(), map[uint64]bool{caller: true}
	for _, clock := range []uint64{rigClock, rigClock + 1000} {
		r := newRig(t)
		r.restoreFrom(source.snapshot(), clock, func() {})
		if r.submit(&statepb.Submission{Caller: caller}).Err == nil {
			t.Error("the old caller is still known")
		}
		id := r.register()
		var taken pb.TakeResponse
		must(0, r.outcome(r.start(id, lease), &taken))
		r.fails(r.start(id, &pb.FinishTaskRequest{Task: &pb.TaskID{Job: "j", Name: "a", Incarnation: 1}, Generation: 1}), fault.Evicted, "restored")
		for _, name := range []string{"a", "b"} {
			r.do(id, &pb.JoinJobRequest{Task: &pb.TaskID{Job: "j", Name: name, Incarnation: 2}, JobSpec: &pb.JobSpec{MinSize: 2}})
		}
		r.pass(time.Second, id)
		var job pb.GetJobResponse
		must(0, r.query(&pb.GetJobRequest{Job: "j"}, &job))
		if callers[id] || min(taken.Lease, job.Job.Generation, job.Job.Revision) <= seen {
			t.Errorf("caller %d, lease %d or generation %d was issued before, when the counters reached %d", id, taken.Lease, job.Job.Generation, seen)
		}
		seen, callers[id] = r.state.highestCounter(), true
	}
}

func TestARestoreThatIsRefusedChangesNothing(t *testing.T) {
	source, _ := withRunningJob(t)
	good := source.snapshot()
	source.state.levelRaises++
	newer := source.snapshot()
	source.state.levelRaises--
	source.state.objects.Delete(jobKind.Key("j")) // a call still waits on it
	contradictory := source.snapshot()

	for want, c := range map[string]struct {
		snapshot []byte
		term     uint64
		restore  *statepb.Restore
	}{
		"holds data":     {good, rigTerm, &statepb.Restore{Upload: 1}},
		"damaged":        {good[:len(good)-1], rigTerm, &statepb.Restore{Upload: 1, Force: true}},
		"contradict":     {contradictory, rigTerm, &statepb.Restore{Upload: 1, Force: true}},
		"format level 3": {newer, rigTerm, &statepb.Restore{Upload: 1, Force: true}},
		"interrupted":    {good, rigTerm + 1, &statepb.Restore{Upload: 1, Force: true}},
	} {
		r, _, _ := withQueue(t)
		before, size := r.Freeze(), r.Size()
		must(0, r.sendPiece(1, 0, c.snapshot))
		if err := r.swap(c.term, c.restore); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if before.frozen.(frozenState).state.index = r.Index(); r.Freeze().Hash() != before.Hash() || r.Size() != size {
			t.Errorf("%s: the state has changed", want)
		}
	}
}

func TestASecondUploadDisplacesTheFirstAndNoBackupHoldsEither(t *testing.T) {
	r := newRig(t)
	empty := r.snapshot()
	must(0, r.sendPiece(1, 0, empty[:5]))
	must(0, r.sendPiece(2, 0, empty))
	if r.sendPiece(1, 1, empty[5:]) == nil || r.swap(rigTerm, &statepb.Restore{Upload: 1}) == nil {
		t.Error("the first upload went on")
	}
	var saved bytes.Buffer
	if must(r.Freeze().ForBackup().WriteTo(&saved)); bytes.Contains(saved.Bytes(), empty) || r.Size() != int64(len(empty)) {
		t.Errorf("the backup holds the upload, or a size of %d does not", r.Size())
	}
	must(0, r.swap(rigTerm, &statepb.Restore{Upload: 2}))
	if r.pass(time.Hour); r.state.Now != 0 {
		t.Error("a stamp of the state before moved the time of the restored one")
	}
}

func TestAReplicaTooOldForTheLevelSaysSo(t *testing.T) {
	raise := &statepb.Control{Command: &statepb.Control_RaiseLevel{RaiseLevel: LatestLevel + 1}}
	newer := &rig{machine: newMachine(operations, LatestLevel+1), t: t}
	newer.control(rigTerm, raise)
	newer.control(rigTerm, &statepb.Control{Command: &statepb.Control_RaiseLevel{RaiseLevel: 1}})
	if level, _ := newer.Levels(); level != LatestLevel+1 {
		t.Errorf("the level is %d", level)
	}
	_, applyErr := New(operations, LatestLevel).Apply(1, 1, must(Encode(1, &statepb.Entry{Control: raise})))
	for _, err := range []error{applyErr, New(operations, LatestLevel).Restore(bytes.NewReader(newer.snapshot()))} {
		if err == nil || !strings.Contains(err.Error(), "too old") {
			t.Errorf("got %v", err)
		}
	}
}
