package fsm

import (
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const (
	// absenceLimit is how long a silent caller keeps its waits, and callerTTL its ID and replies.
	absenceLimit = 5 * time.Second
	callerTTL    = 5 * time.Minute
)

// caller remembers enough of one client that no write of its runs twice: every number up to
// lastNumber has run, and those whose replies the client may still need are in tickets or replies.
type caller struct {
	principal  string
	lastNumber uint64
	lastSeen   time.Duration
	// An open call either waits under a ticket or holds its reply. They are kept apart so that
	// confirming a range never walks past the waits in it.
	tickets ordered.Few[uint64, uint64]
	replies ordered.Few[uint64, Reply]

	savedBytes int64
	// timer is its entry in callerTimers. That may be early, so that a busy caller need not keep moving it.
	timer time.Duration
}

func (c *caller) openCalls() int { return c.tickets.Len() + c.replies.Len() }

// Copy is how the tree of callers copies on write.
func (c *caller) Copy() *caller {
	copied := *c
	copied.tickets, copied.replies = c.tickets.Copy(), c.replies.Copy()
	return &copied
}

func (s *State) addCaller(id uint64, c *caller) {
	c.timer = ordered.Never
	s.callers.Set(id, c)
	s.scheduleCaller(id, c)
}

func (c *caller) deadline() time.Duration {
	if c.tickets.Len() > 0 {
		return c.lastSeen + absenceLimit
	}
	return c.lastSeen + callerTTL
}

func (s *State) scheduleCaller(id uint64, c *caller) {
	if deadline := c.deadline(); deadline < c.timer {
		s.callerTimers.Move(id, c.timer, deadline)
		c.timer = deadline
	}
}

func (s *State) saveReply(c *caller, number uint64, reply Reply) {
	c.replies.Set(number, reply)
	c.savedBytes += reply.size
	s.bytes += reply.size
}

func (t *Tx) markPresent(id uint64) {
	if c, known := t.callers.GetMut(id); known {
		c.lastSeen = t.Now
	}
}

// submitter returns nil unless the submission is from a known caller's own principal.
func (t *Tx) submitter(submission *statepb.Submission) *caller {
	if c, known := t.callers.GetMut(submission.Caller); known && c.principal == submission.Principal {
		return c
	}
	return nil
}

// submit runs what one stream request asked for.
func (t *Tx) submit(submission *statepb.Submission) Receipt {
	id, c := submission.Caller, t.submitter(submission)
	switch {
	case submission.Register && (id != 0 || len(submission.Writes) > 0):
		return Receipt{Err: fault.Invalid.Errorf("a request that registers has no caller ID and no writes")}
	case submission.Register:
		return t.register(submission.Principal)
	case c == nil:
		return Receipt{Err: fault.CallerUnknown.Errorf("caller %d has expired or was never registered", id)}
	}
	for _, numbers := range submission.Confirm {
		t.confirm(c, numbers)
	}
	t.call.plain = submission.Plain
	for _, call := range submission.Writes {
		if err := t.write(id, c, call); err != nil {
			return Receipt{Caller: id, Err: err}
		}
	}
	if submission.Sign != 0 && !submission.Unregister {
		t.sign(id, submission.Sign)
	}
	if submission.Unregister {
		t.withdrawAll(id, fault.Withdrawn)
		t.removeCaller(id, c)
		t.Settle()
	}
	return Receipt{Caller: id}
}

// register issues an ID past max_callers too, since only its writes show whether the caller is an operator or
// works for a running job. One that is not admitted has had no effect, so the oldest can make way for the next.
func (t *Tx) register(principal string) Receipt {
	full := t.admittedCallers() >= t.limits.callers
	if full && !t.Follows(Reserves) {
		return Receipt{Err: overLimit("max_callers", t.limits.callers)}
	}
	t.lastCaller++
	t.addCaller(t.lastCaller, &caller{principal: principal, lastSeen: t.Now})
	if full {
		t.unadmitted.Insert(t.lastCaller)
	}
	if int64(t.unadmitted.Len()) > countReserve(t.limits.callers) {
		oldest, _ := t.unadmitted.Min()
		c, _ := t.callers.GetMut(oldest)
		t.removeCaller(oldest, c)
	}
	return Receipt{Caller: t.lastCaller}
}

func (s *State) admittedCallers() int64 { return int64(s.callers.Len() - s.unadmitted.Len()) }

// admitCaller fails unless the running write's caller is within max_callers, or may go past it.
func (t *Tx) admitCaller(b pb.Budget) error {
	if !t.unadmitted.Contains(t.call.caller) {
		return nil
	}
	if err := t.checkCount("max_callers", t.admittedCallers()+1, t.limits.callers); err != nil && b != pb.Budget_BUDGET_ALWAYS {
		return err
	}
	t.unadmitted.Delete(t.call.caller)
	return nil
}

func (t *Tx) confirm(c *caller, numbers *pb.NumberRange) {
	for {
		number, reply, found := c.replies.AtLeast(numbers.GetFirst())
		if !found || number > numbers.GetLast() {
			return
		}
		c.replies.Delete(number)
		c.savedBytes -= reply.size
		t.bytes -= reply.size
	}
}

// write runs a call unless it has run before. An error is a breach of the protocol, and uses no number.
func (t *Tx) write(id uint64, c *caller, call *pb.Call) error {
	number := call.GetNumber()
	switch {
	case number == 0 || number > c.lastNumber+1:
		return fault.Precondition.Errorf("write %d is out of order: the next number is %d", number, c.lastNumber+1)
	case number <= c.lastNumber:
		t.repeat(id, c, call)
	case c.openCalls() >= wire.MaxOpenCalls:
		return fault.Limit.Errorf("the caller has reached the limit of %d open calls; confirm replies", wire.MaxOpenCalls)
	case call.GetWithdraw():
		c.lastNumber++
		t.reply(id, c, number, Failure(fault.Withdrawn.Errorf("the call took no effect")))
	default:
		c.lastNumber++
		t.execute(id, c, call)
	}
	return nil
}

// repeat handles a number that has run. One that was confirmed is a straggler that nobody awaits.
func (t *Tx) repeat(id uint64, c *caller, call *pb.Call) {
	ticket, waiting := c.tickets.Get(call.GetNumber())
	switch reply, answered := c.replies.Get(call.GetNumber()); {
	case answered && faulthook.Planted(faulthook.NoRetryTable):
		t.execute(id, c, call)
	case answered:
		t.result.Answers = append(t.result.Answers, Answer{id, call.GetNumber(), reply})
	case waiting && call.GetWithdraw():
		t.withdraw(ticket, fault.Withdrawn)
		t.Settle()
	case waiting:
		t.ask(ticket) // the stream that was asked may be gone
	}
}

func (t *Tx) reply(id uint64, c *caller, number uint64, reply Reply) {
	reply = t.atLevel(reply)
	t.saveReply(c, number, reply)
	t.result.Answers = append(t.result.Answers, Answer{id, number, reply})
}

// fireCallerTimer sets an early timer right even if that is due too. So callers fall silent in the
// order of their deadlines, also on a replica that has its timers from a snapshot.
func (t *Tx) fireCallerTimer(id uint64) {
	c, _ := t.callers.GetMut(id)
	early := c.timer < c.deadline()
	c.timer = ordered.Never
	switch {
	case early:
	case c.tickets.Len() > 0:
		t.withdrawAll(id, fault.CallerAbsent)
	default:
		t.removeCaller(id, c)
		return
	}
	t.scheduleCaller(id, c)
}

func (t *Tx) removeCaller(id uint64, c *caller) {
	t.bytes -= c.savedBytes
	t.callerTimers.Move(id, c.timer, ordered.Never)
	t.callers.Delete(id)
	t.unadmitted.Delete(id)
}
