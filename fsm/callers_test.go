package fsm

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// withQueue returns a rig that has a barrier "q", and two callers.
func withQueue(t *testing.T) (r *rig, producer, consumer uint64) {
	r = newRig(t)
	producer, consumer = r.register(), r.register()
	r.do(producer, queueOf("q"))
	return r, producer, consumer
}

func takeOf(count int64) *pb.TakeRequest { return &pb.TakeRequest{Name: "q", Count: count} }

func (r *rig) resend(id callID, call *pb.Call) {
	delete(r.answers, id)
	call.Number = id.number
	r.submit(&statepb.Submission{Caller: id.caller, Writes: []*pb.Call{call}})
}

func (r *rig) confirm(caller, first, last uint64) {
	r.submit(&statepb.Submission{Caller: caller, Confirm: []*pb.NumberRange{{First: first, Last: last}}})
}

func TestARepeatedWriteGetsItsFirstReplyAndNoSecondEffect(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, insertInto("q", 0, "a", "b", "c"))
	take := r.start(consumer, takeOf(1))
	r.restart()
	r.resend(take, newCall(0, takeOf(1)))
	r.took(take, "a")
	r.resend(take, &pb.Call{Withdraw: true})
	r.took(take, "a")

	r.confirm(consumer, 1, 1)
	r.resend(take, newCall(0, takeOf(1)))
	r.waits(take)
	if ready := r.barrier("q").Ready; ready != 2 {
		t.Fatalf("%d tuples are left, not 2", ready)
	}
}

func TestAWriteWithdrawnBeforeItArrivesNeverRuns(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, insertInto("q", 0, "a"))
	take := callID{consumer, 1}
	r.resend(take, &pb.Call{Withdraw: true})
	r.resend(take, newCall(0, takeOf(1)))
	r.fails(take, fault.Withdrawn, "no effect")
	if r.barrier("q").Ready != 1 {
		t.Fatal("the take ran")
	}
}

func TestBreachesOfTheProtocolAreRefused(t *testing.T) {
	r, producer, _ := withQueue(t)
	insert := func(number uint64) []*pb.Call { return []*pb.Call{newCall(number, insertInto("q", 0, "a"))} }
	for name, c := range map[string]struct {
		submission *statepb.Submission
		want       fault.Kind
	}{
		"a gap":                {&statepb.Submission{Caller: producer, Writes: insert(3)}, fault.Precondition},
		"number zero":          {&statepb.Submission{Caller: producer, Writes: insert(0)}, fault.Precondition},
		"no caller":            {&statepb.Submission{Writes: insert(1)}, fault.CallerUnknown},
		"an unissued caller":   {&statepb.Submission{Caller: producer + 9, Writes: insert(1)}, fault.CallerUnknown},
		"another's caller":     {&statepb.Submission{Principal: "other", Caller: producer, Writes: insert(2)}, fault.CallerUnknown},
		"register with writes": {&statepb.Submission{Register: true, Writes: insert(1)}, fault.Invalid},
	} {
		if err := r.submit(c.submission).Err; !c.want.Has(err) || r.barrier("q").Ready != 0 {
			t.Errorf("%s: got %v, want %v and no effect", name, err, c.want)
		}
	}
}

func TestAParkedWaitPinsNoOtherReply(t *testing.T) {
	r, producer, _ := withQueue(t)
	take := r.start(producer, takeOf(5))
	r.confirm(producer, 1, 1)
	before := r.Size()
	for range 100 {
		r.do(producer, insertInto("q", 0))
	}
	r.confirm(producer, 1, 1000)
	if r.Size() != before {
		t.Fatalf("the state has %d bytes, up from %d", r.Size(), before)
	}
	r.do(producer, insertInto("q", 0, "a", "b", "c", "d", "e"))
	r.took(take, "a", "b", "c", "d", "e")
}

func TestAnAbsentCallerLosesItsWaitsAndThenItsID(t *testing.T) {
	r, producer, absent := withQueue(t)
	r.do(producer, insertInto("q", 0, "a"))
	large, small := r.start(absent, takeOf(2)), r.start(absent, takeOf(1))
	live := r.start(producer, takeOf(1))
	r.pass(absenceLimit-1, producer)
	r.waits(large)
	r.pass(1, producer)
	r.fails(large, fault.CallerAbsent, "took nothing")
	r.fails(small, fault.CallerAbsent, "took nothing")
	r.took(live, "a")

	r.pass(callerTTL-absenceLimit, producer)
	if err := r.submit(&statepb.Submission{Caller: absent}).Err; !fault.CallerUnknown.Has(err) {
		t.Fatalf("the expired caller got %v", err)
	}
	if id := r.register(); id <= absent {
		t.Fatalf("caller ID %d was issued again", id)
	}
}

func TestUnregisteringFreesEverything(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, insertInto("q", 0, "a"))
	r.start(consumer, takeOf(1))
	r.start(consumer, takeOf(1))
	r.submit(&statepb.Submission{Caller: consumer, Unregister: true})
	if waiting := r.barrier("q").WaitingTakes; waiting != 0 {
		t.Fatalf("%d takes wait", waiting)
	}
	r.do(producer, &pb.DeleteBarrierRequest{Name: "q"})
	r.submit(&statepb.Submission{Caller: producer, Unregister: true})
	if _, timer := r.Time(); r.Size() != 0 || timer < wire.MaxDuration {
		t.Fatalf("%d bytes and a timer at %v are left", r.Size(), timer)
	}
}

func TestAWaitEndsAtTheEarlierOfItsTimeouts(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, insertInto("q", 0, "a"))
	call := newCall(0, &pb.TakeRequest{Name: "q", Count: 2, Timeout: durationpb.New(3 * time.Second)})
	call.Timeout = durationpb.New(2 * time.Second)
	take := callID{consumer, 1}
	r.resend(take, call)
	behind := r.start(producer, takeOf(1))
	r.pass(2*time.Second - 1)
	r.waits(take)
	r.pass(1)
	r.fails(take, fault.Timeout, "1 ready, 0 incomplete")
	r.took(behind, "a")
}

func TestAStampFromAnotherTermIsVoidAndTimeNeverFalls(t *testing.T) {
	r, _, consumer := withQueue(t)
	r.pass(time.Second)
	take := r.start(consumer, takeOf(1))
	r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm - 1, Time: int64(time.Hour)})
	r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Time: 5})
	r.waits(take)
	if now, _ := r.Time(); now != time.Second {
		t.Fatalf("log time is %v", now)
	}
}

func TestClustersIssueDifferentCallerIDs(t *testing.T) {
	first := func(seed uint64) uint64 {
		r := newRig(t)
		r.applyAt(1, &statepb.Entry{Seed: seed})
		return r.register()
	}
	if first(1<<40) == first(1<<50) {
		t.Fatal("the seed made no difference")
	}
}

// Were each range to walk past the waits, this one entry would hold up every replica for many minutes.
func TestConfirmingCostsNothingForTheWaitsInItsRange(t *testing.T) {
	const waits, ranges = 60_000, 400_000
	r, _, consumer := withQueue(t)
	calls := make([]*pb.Call, waits)
	for i := range calls {
		calls[i] = &pb.Call{Number: uint64(i + 1), Method: pb.BarrierService_Take_FullMethodName, Request: must(proto.Marshal(takeOf(1)))}
	}
	r.submit(&statepb.Submission{Caller: consumer, Writes: calls})
	r.submit(&statepb.Submission{Caller: consumer, Confirm: slices.Repeat([]*pb.NumberRange{{First: 1, Last: waits}}, ranges)})
	if waiting := r.barrier("q").WaitingTakes; waiting != waits {
		t.Fatalf("%d takes wait, not %d", waiting, waits)
	}
}
