package fsm

import (
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// wait is a write parked on an object, which knows it by its ticket alone.
type wait struct {
	caller, number uint64
	object         string
	deadline       time.Duration
	method         string        // only for the tally; a snapshot leaves it out
	since          time.Duration // only for findings; after a snapshot, the time of that
	replyLimit     consume.Limit
	// A wait that is due has one of these: the ask that its caller has yet to answer, or when its sign lapses.
	ask         uint64
	signedUntil time.Duration
}

func (w wait) due() bool { return w.ask != 0 || w.signedUntil != 0 }

// timer is when the wait times out.
func (w wait) timer() time.Duration {
	if w.due() && w.deadline != ordered.Never {
		return w.deadline + signLife
	}
	return w.deadline
}

// Ticket returns the ticket that the running write gets if it parks.
func (t *Tx) Ticket() uint64 { return t.lastTicket + 1 }

// Waited returns how long, at least, a wait has lasted. Replicas may differ in it, so only reads may ask.
func (s *State) Waited(ticket uint64) time.Duration {
	if w, found := s.waits.Get(ticket); found {
		return s.Now - w.since
	}
	return 0
}

// WaitsOn returns the tickets of the waits on an object, oldest first.
func (s *State) WaitsOn(key string) []uint64 { return s.waitsOn.With(key) }

func (s *State) addWait(c *caller, ticket uint64, w wait) {
	w.since = s.Now
	s.waits.Set(ticket, w)
	s.waitTimers.Move(ticket, ordered.Never, w.timer())
	s.indexSign(ticket, w)
	s.waitsOn.Add(w.object, ticket)
	c.tickets.Set(w.number, ticket)
	s.scheduleCaller(w.caller, c)
}

// Answer ends a wait that its object has let go.
func (t *Tx) Answer(ticket uint64, reply Reply) {
	w, _ := t.waits.Delete(ticket)
	t.waitTimers.Move(ticket, w.timer(), ordered.Never)
	t.unindexSign(ticket, w)
	t.waitsOn.Remove(w.object, ticket)
	c, _ := t.callers.GetMut(w.caller)
	c.tickets.Delete(w.number)
	t.reply(w.caller, c, w.number, reply)
	t.tally.call(w.method, reply.err)
	t.result.Released = t.result.Released || reply.err == nil && ticket <= t.earlierTicket
}

// withdraw takes a wait from its object, and fails it with the object's account of what it lacked.
func (t *Tx) withdraw(ticket uint64, kind fault.Kind) { t.withdrawFor(ticket, fault.Error{Kind: kind}) }

// withdrawFor puts the message of why, if it has one, before that account.
func (t *Tx) withdrawFor(ticket uint64, why fault.Error) {
	w, _ := t.waits.Get(ticket)
	s, _ := t.objects.GetMut(w.object)
	t.touch(w.object)
	if why.Message != "" {
		why.Message += ": "
	}
	why.Message += s.Forget(t, ticket)
	t.Answer(ticket, Failure(&why))
}

// withdrawAll does not settle in between, or the end of one wait could hand something to the next.
func (t *Tx) withdrawAll(id uint64, kind fault.Kind) {
	c, _ := t.callers.GetMut(id)
	for _, ticket, waiting := c.tickets.AtLeast(0); waiting; _, ticket, waiting = c.tickets.AtLeast(0) {
		t.withdraw(ticket, kind)
	}
}

func (t *Tx) timeOut(ticket uint64) {
	t.withdrawFor(ticket, fault.Error{Kind: fault.Timeout, Message: "timed out"})
}

// AnswerAll ends waits. A reply that several share is encoded once.
func (t *Tx) AnswerAll(answers []consume.Answer) {
	for _, answer := range answers {
		reply := Failure(answer.Err)
		if answer.Err == nil {
			reply = Respond(answer.Response)
		}
		if len(answer.Tickets) > 1 {
			reply, t.result.LargestRound = t.atLevel(reply).Built(), max(t.result.LargestRound, len(answer.Tickets))
		}
		for _, ticket := range answer.Tickets {
			t.Answer(ticket, reply)
		}
	}
}
