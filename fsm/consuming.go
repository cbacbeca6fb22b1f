package fsm

import (
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// A call that removes something must not do so for a caller that cannot receive it. When an object could
// serve such a wait, the wait is due: its caller is asked for a sign of life, and the object serves it
// once that is in the log. Nothing is reserved meanwhile, and a wait that stops being due loses its sign.

// signLife is how long a sign holds while its wait is behind others, and how long a wait that is due outlasts
// its timeout, so that one which may not wait is still served behind live callers.
const signLife = 250 * time.Millisecond

// Consumable is an object whose waits may remove something from it.
type Consumable interface {
	// ServeWaits ends the waits that the gate lets it. The object's Proceed calls it with Tx.Gate.
	ServeWaits(t *Tx, gate consume.Gate)
	// Due returns, in a new slice, the waits that it would serve now if the gate let it. It may leave out all but the first.
	Due() []uint64
}

// Ask wants a sign of life from a caller. The sign repeats the number, and answers all lower ones too.
type Ask struct{ Caller, Number uint64 }

type consumingRequest[T any] interface {
	message[T]
	GetMaxReplyBytes() int64
}

// Consumes is Write for a method that removes what it returns. Run gets the limit for a reply that it makes
// at once, and the gate has it for a later one. An object on which it parks is a Consumable.
func Consumes[T any, Request consumingRequest[T]](run func(*Tx, Request, consume.Limit) (Outcome, error)) Method {
	return Write(func(t *Tx, request Request) (Outcome, error) {
		limit := consume.Limit(request.GetMaxReplyBytes())
		if limit < 0 {
			return Outcome{}, fault.Invalid.Errorf("max_reply_bytes is negative: %d", limit)
		}
		if limit == 0 && t.call.plain {
			limit = plainLimit(request)
		}
		if limit >= wire.MaxReplyBytes {
			limit = 0
		}
		o, err := run(t, request, limit)
		o.replyLimit = limit
		return o, err
	})
}

// plainLimit takes a request that caps its values above gRPC's default to come from a caller that has raised it.
func plainLimit(request any) consume.Limit {
	if capped, is := request.(interface{ GetMaxBytes() int64 }); is && capped.GetMaxBytes() > int64(consume.PlainLimit) {
		return 0
	}
	return consume.PlainLimit
}

type signGate struct{ *Tx }

// Gate lets through the waits whose callers have given a sign of life.
func (t *Tx) Gate() consume.Gate {
	if !t.Follows(signsOfLife) || faulthook.Planted(faulthook.ServesTheDead) {
		return openGate{signGate{t}}
	}
	return signGate{t}
}

// Open takes the arrival of a call for a sign, so one that need not wait is not asked.
func (g signGate) Open(ticket uint64) bool {
	w, _ := g.waits.Get(ticket)
	return ticket == g.call.arriving || g.Now < w.signedUntil
}

func (g signGate) Limit(ticket uint64) consume.Limit {
	w, _ := g.waits.Get(ticket)
	return w.replyLimit
}

// openGate asks for no sign.
type openGate struct{ signGate }

func (openGate) Open(uint64) bool { return true }

// askCallers brings the signs up to date after an object has advanced.
func (t *Tx) askCallers(key string, o Object) {
	supply, is := o.(Consumable)
	if !is {
		return
	}
	due := supply.Due()
	slices.Sort(due)
	for _, ticket := range t.dueOn.With(key) {
		if _, still := slices.BinarySearch(due, ticket); !still {
			t.setSign(ticket, 0, 0)
		}
	}
	for _, ticket := range due {
		switch w, _ := t.waits.Get(ticket); {
		case w.ask != 0 || t.Now < w.signedUntil:
		case ticket == t.call.arriving:
			t.setSign(ticket, 0, t.Now+signLife)
		default:
			t.setSign(ticket, t.NextRevision(), 0)
			t.ask(ticket)
		}
	}
}

// ask has the leader pass on a wait's ask, if it has one.
func (t *Tx) ask(ticket uint64) {
	if w, _ := t.waits.Get(ticket); w.ask != 0 {
		t.result.Asks = append(t.result.Asks, Ask{w.caller, w.ask})
	}
}

func (s *State) setSign(ticket, ask uint64, signedUntil time.Duration) {
	w, _ := s.waits.Get(ticket)
	s.unindexSign(ticket, w)
	timer := w.timer()
	w.ask, w.signedUntil = ask, signedUntil
	w.deadline = max(w.deadline, s.Now+1) // no timer is left in the past
	s.waits.Set(ticket, w)
	s.waitTimers.Move(ticket, timer, w.timer())
	s.indexSign(ticket, w)
}

func (s *State) indexSign(ticket uint64, w wait) {
	if w.due() {
		s.dueOn.Add(w.object, ticket)
	}
	if w.ask != 0 {
		s.askedOf.Add(w.caller, ticket)
	}
}

func (s *State) unindexSign(ticket uint64, w wait) {
	if w.due() {
		s.dueOn.Remove(w.object, ticket)
		s.askedOf.Remove(w.caller, ticket)
	}
}

// sign takes a caller's answer to the asks up to a number.
func (t *Tx) sign(id, number uint64) {
	for _, ticket := range t.askedOf.With(id) {
		if w, _ := t.waits.Get(ticket); w.ask <= number {
			t.setSign(ticket, 0, t.Now+signLife)
			t.touch(w.object)
		}
	}
	t.Settle()
}

// passOver withdraws the waits for which a silent caller owes a sign. If it lives, it starts them again.
func (t *Tx) passOver(id uint64) {
	for _, ticket := range t.askedOf.With(id) {
		t.withdraw(ticket, fault.CallerAbsent)
	}
}

// serveDue is for an object that is about to go. What it holds is lost otherwise, so no sign is needed.
func (t *Tx) serveDue(key string) {
	if len(t.dueOn.With(key)) > 0 {
		held, _ := t.objects.GetMut(key)
		held.Object.(Consumable).ServeWaits(t, openGate{signGate{t}})
	}
}
