package fsm

import (
	"errors"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// execute runs a write for the first time.
func (t *Tx) execute(id uint64, c *caller, call *pb.Call) {
	t.call.caller = id
	defer func() { t.call.job = nil }()
	o, err := t.dispatch(c, call)
	if err != nil {
		if refusal, is := errors.AsType[*NotCovered](err); is {
			t.notCovered = refusal
		}
		t.touched, o = nil, Outcome{reply: Failure(err)}
	}
	if o.waitOn == "" {
		t.tally.call(call.GetMethod(), o.reply.err)
		t.reply(id, c, call.GetNumber(), o.reply)
		t.Settle()
		return
	}
	t.lastTicket++
	ticket, deadline := t.lastTicket, ordered.Never
	for _, timeout := range []time.Duration{o.timeout, call.GetTimeout().AsDuration()} {
		if timeout > 0 {
			deadline = min(deadline, t.Now+timeout)
		}
	}
	t.addWait(c, ticket, wait{caller: id, number: call.GetNumber(), object: o.waitOn, deadline: deadline, method: call.GetMethod(), replyLimit: o.replyLimit})
	t.call.arriving = ticket
	t.Settle()
	t.call.arriving = 0
	// Checked only now, so that a call which need not wait is served however many others do.
	if _, waiting := t.waits.Get(ticket); waiting {
		if err := t.checkCount("max_waits", int64(t.waits.Len()), t.limits.waits); err != nil {
			t.withdrawFor(ticket, *fault.From(err))
			t.Settle()
		}
	}
}

func (t *Tx) dispatch(c *caller, call *pb.Call) (Outcome, error) {
	m, err := t.table.find(call.GetMethod(), true, t.level())
	if err == nil {
		_, err = wire.Duration("timeout", call.GetTimeout())
	}
	switch {
	case err != nil:
	case m.budget == pb.Budget_BUDGET_FETCHES && c.savedBytes >= maxSavedBytes:
		err = fault.Limit.Errorf("the caller's unconfirmed replies have reached the limit of %d bytes", maxSavedBytes)
	default:
		err = t.level1Room(m.budget, call.GetRequest())
	}
	if err != nil {
		return Outcome{}, err
	}
	return m.write(t, call.GetRequest())
}

func (s *State) read(call *pb.Call) (Reply, NotYet) {
	m, err := s.table.find(call.GetMethod(), false, s.level())
	if err != nil {
		return Failure(err), nil
	}
	response, err := m.read(s, call.GetRequest())
	if topics, blocked := err.(NotYet); blocked { //nolint:errorlint // never wrapped
		return Reply{}, topics
	}
	if err != nil {
		return Failure(err), nil
	}
	if later, is := response.(unbuilt); is {
		return later.reply, nil
	}
	return Success(response), nil
}
