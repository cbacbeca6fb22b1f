package fsm

import (
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/faulthook"
	"github.com/dfnode/dfnode/internal/ordered"
	"github.com/dfnode/dfnode/internal/statepb"
	"github.com/dfnode/dfnode/internal/wire"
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
	tickets btree.Map[uint64, uint64]
	replies btree.Map[uint64, Reply]

	savedBytes int64
	deadline   time.Duration // as entered in callerTimers
}

func (c *caller) openCalls() int { return c.tickets.Len() + c.replies.Len() }

// Copy is how the tree of callers copies on write.
func (c *caller) Copy() *caller {
	copied := *c
	copied.tickets, copied.replies = *c.tickets.Copy(), *c.replies.Copy()
	return &copied
}

func (s *state) addCaller(id uint64, c *caller) {
	c.deadline = ordered.Never
	s.callers.Set(id, c)
	s.scheduleCaller(id, c)
}

func (s *state) scheduleCaller(id uint64, c *caller) {
	deadline := c.lastSeen + callerTTL
	if c.tickets.Len() > 0 {
		deadline = c.lastSeen + absenceLimit
	}
	s.callerTimers.Move(id, c.deadline, deadline)
	c.deadline = deadline
}

func (s *state) saveReply(c *caller, number uint64, reply Reply) {
	c.replies.Set(number, reply)
	c.savedBytes += reply.size
	s.bytes += reply.size
}

func (t *tx) markPresent(id uint64) {
	if c, known := t.callers.GetMut(id); known {
		c.lastSeen = t.now
		t.scheduleCaller(id, c)
	}
}

func (t *tx) recognises(submission *statepb.Submission) bool {
	c, known := t.callers.Get(submission.Caller)
	return known && c.principal == submission.Principal
}

// submit runs what one stream request asked for.
func (t *tx) submit(submission *statepb.Submission) Receipt {
	id := submission.Caller
	switch {
	case submission.Register && (id != 0 || len(submission.Writes) > 0):
		return Receipt{Err: fault.Invalid.Errorf("a request that registers has no caller ID and no writes")}
	case submission.Register:
		return t.register(submission.Principal)
	case !t.recognises(submission):
		return Receipt{Err: fault.CallerUnknown.Errorf("caller %d has expired or was never registered", id)}
	}
	c, _ := t.callers.GetMut(id)
	for _, numbers := range submission.Confirm {
		t.confirm(c, numbers)
	}
	for _, call := range submission.Writes {
		if err := t.write(id, c, call); err != nil {
			return Receipt{Caller: id, Err: err}
		}
	}
	if submission.Unregister {
		t.withdrawAll(id, fault.Withdrawn)
		t.removeCaller(id, c)
		t.settle()
	}
	return Receipt{Caller: id}
}

func (t *tx) register(principal string) Receipt {
	if int64(t.callers.Len()) >= t.limits.callers {
		return Receipt{Err: overLimit("max_callers", t.limits.callers)}
	}
	t.lastCaller++
	t.addCaller(t.lastCaller, &caller{principal: principal, lastSeen: t.now})
	return Receipt{Caller: t.lastCaller}
}

func (t *tx) confirm(c *caller, numbers *pb.NumberRange) {
	var answered []uint64
	c.replies.Ascend(numbers.GetFirst(), func(number uint64, _ Reply) bool {
		if number <= numbers.GetLast() {
			answered = append(answered, number)
		}
		return number < numbers.GetLast()
	})
	for _, number := range answered {
		reply, _ := c.replies.Delete(number)
		c.savedBytes -= reply.size
		t.bytes -= reply.size
	}
}

// write runs a call unless it has run before. An error is a breach of the protocol, and uses no number.
func (t *tx) write(id uint64, c *caller, call *pb.Call) error {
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
func (t *tx) repeat(id uint64, c *caller, call *pb.Call) {
	ticket, waiting := c.tickets.Get(call.GetNumber())
	switch reply, answered := c.replies.Get(call.GetNumber()); {
	case answered && faulthook.Planted(faulthook.NoRetryTable):
		t.execute(id, c, call)
	case answered:
		t.result.Answers = append(t.result.Answers, Answer{id, call.GetNumber(), reply})
	case waiting && call.GetWithdraw():
		t.withdraw(ticket, fault.Withdrawn, "")
		t.settle()
	}
}

func (t *tx) reply(id uint64, c *caller, number uint64, reply Reply) {
	t.saveReply(c, number, reply)
	t.result.Answers = append(t.result.Answers, Answer{id, number, reply})
}

func (t *tx) callerFellSilent(id uint64) {
	c, _ := t.callers.GetMut(id)
	c.deadline = ordered.Never
	if c.tickets.Len() > 0 {
		t.withdrawAll(id, fault.CallerAbsent)
	} else {
		t.removeCaller(id, c)
	}
}

func (t *tx) removeCaller(id uint64, c *caller) {
	t.bytes -= c.savedBytes
	t.callerTimers.Move(id, c.deadline, ordered.Never)
	t.callers.Delete(id)
}
