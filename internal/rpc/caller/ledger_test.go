package caller

import (
	"fmt"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func (l *ledger) add(name string) *Call {
	call := &Call{method: name, done: make(chan struct{})}
	l.queue, l.open = append(l.queue, call), l.open+1
	return call
}

// sends checks the next request, written as the caller, the confirmed ranges and the writes.
func (l *ledger) sends(t *testing.T, want string) {
	t.Helper()
	request, _ := l.nextRequest()
	got := fmt.Sprint("caller ", request.GetCaller())
	if request.GetRegister() {
		got = "register"
	}
	for _, numbers := range request.GetConfirm() {
		got += fmt.Sprintf(" [%d-%d]", numbers.First, numbers.Last)
	}
	for _, call := range request.GetWrites() {
		got += fmt.Sprintf(" %d:%s", call.Number, call.Method)
	}
	if got != want {
		t.Fatalf("sent %q, want %q", got, want)
	}
}

func TestANewStreamRepeatsTheUnansweredInOrderAndConfirmsTheRest(t *testing.T) {
	l := newLedger()
	for _, name := range []string{"a", "b", "c", "d"} {
		l.add(name)
	}
	l.sends(t, "register")
	_ = l.record(&pb.StreamResponse{Caller: 7})
	l.sends(t, "caller 7 1:a 2:b 3:c 4:d")
	_ = l.record(&pb.StreamResponse{Writes: []*pb.Reply{{Number: 1}, {Number: 3}, {Number: 3}}})
	l.withdraw(l.writes[4])
	l.withdraw(l.add("never sent"))
	l.queue[len(l.queue)-1].finished = true
	l.add("e")
	l.restart()
	l.sends(t, "caller 7 [1-1] [3-3] 2:b 4: 5:e")
}

func TestAnExpiredIDLosesOnlyTheWritesOfEarlierStreams(t *testing.T) {
	l := newLedger()
	l.id = 7
	old := l.add("old")
	l.sends(t, "caller 7 1:old")
	l.restart()
	fresh := l.add("fresh")
	l.sends(t, "caller 7 1:old 2:fresh")
	if l.record(&pb.StreamResponse{Error: fault.ToProto(fault.CallerUnknown.Errorf("expired"))}) == nil {
		t.Fatal("the stream may still carry refusals, and must be replaced")
	}
	if !fault.OutcomeUnknown.Has(old.err) || fresh.finished {
		t.Fatalf("old: %v, fresh: %v", old.err, fresh.err)
	}
	l.restart()
	l.sends(t, "register")
	_ = l.record(&pb.StreamResponse{Caller: 8})
	l.sends(t, "caller 8 1:fresh")
}

func TestARefusedRegistrationFailsTheWritesBehindIt(t *testing.T) {
	l := newLedger()
	call := l.add("a")
	l.sends(t, "register")
	if err := l.record(&pb.StreamResponse{Error: fault.ToProto(fault.Limit.Errorf("max_callers"))}); err != nil || !fault.Limit.Has(call.err) {
		t.Fatalf("the stream got %v, and the call %v", err, call.err)
	}
	l.add("b")
	l.sends(t, "register")
}

func TestPatienceGrowsOnASlowLinkAndWithLargeRequests(t *testing.T) {
	w := newWatchdog()
	ticksToGiveUp := func(sent int64) (ticks int) {
		w.reset()
		w.unanswered.Store(sent)
		for _, err := w.tick(true); err == nil; _, err = w.tick(true) {
			ticks++
		}
		return ticks
	}
	first, second := ticksToGiveUp(0), ticksToGiveUp(0)
	for range 2 * calmTicks {
		w.heard.Store(true)
		if _, err := w.tick(true); err != nil {
			t.Fatal("gave up on a node that answers")
		}
	}
	if large := ticksToGiveUp(2 * bytesPerTick); second != first+leastPatience || large != first+2 {
		t.Fatalf("gave up after %d, %d and %d ticks", first, second, large)
	}
}

func TestASignGoesAtOnceButNeverAheadOfAWithdrawal(t *testing.T) {
	l := newLedger()
	l.id = 7
	take := l.add("take")
	l.sends(t, "caller 7 1:take")
	_ = l.record(&pb.StreamResponse{Ask: 5})
	if request, _ := l.nextRequest(); request.GetSign() != 5 {
		t.Fatalf("sent %v", request)
	}
	l.add("bulk").request = make([]byte, wire.BatchBytes)
	l.withdraw(take)
	_ = l.record(&pb.StreamResponse{Ask: 6})
	bulk, _ := l.nextRequest()
	if last, _ := l.nextRequest(); bulk.Sign != 0 || last.Sign != 6 || !last.Writes[0].Withdraw {
		t.Fatalf("sent the sign %d with the bulk, and then %v", bulk.Sign, last)
	}
}
