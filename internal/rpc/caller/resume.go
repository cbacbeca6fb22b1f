package caller

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// UnknownOutcome is the error of a write that was sent and is not answered. The Caller goes on
// withdrawing it in the background, and its outcome lands here.
type UnknownOutcome struct {
	// Outage is what kept the answer away, if that is known.
	Outage fault.Kind

	err     error
	caller  *Caller
	call    *Call
	request []byte
	settled atomic.Bool
}

type resumeKey struct{}

func (c *Caller) unknownOutcome(call *Call) error {
	u := &UnknownOutcome{caller: c, call: call}
	cause := "the leader has not answered"
	if c.outage != nil {
		u.Outage, cause = fault.From(c.outage).Kind, c.outage.Error()
	}
	u.err = fault.OutcomeUnknown.Errorf("%s; outcome unknown: the call may have taken effect", cause)
	return u
}

// forgotten is the error of a write whose outcome the cluster has dropped. It is a handle too, since
// repeating the write without one would run it anew.
func (c *Caller) forgotten(call *Call, request []byte) error {
	return &UnknownOutcome{err: call.err, caller: c, call: call, request: request}
}

func (u *UnknownOutcome) Error() string { return u.err.Error() }

func (u *UnknownOutcome) Unwrap() error { return u.err }

// Resume returns a context under which the next write must repeat this one, and stands for it.
func (u *UnknownOutcome) Resume(ctx context.Context) context.Context {
	return context.WithValue(ctx, resumeKey{}, u)
}

// Resumes reports whether the next write under ctx stands for an earlier one.
func Resumes(ctx context.Context) bool {
	u, _ := ctx.Value(resumeKey{}).(*UnknownOutcome)
	return u != nil && !u.settled.Load()
}

// resume gives the outcome of the write that ctx resumes, unless there is none or it took no effect.
func (c *Caller) resume(ctx context.Context, method string, request []byte) (response []byte, resumed bool, err error) {
	u, _ := ctx.Value(resumeKey{}).(*UnknownOutcome)
	if u == nil || u.settled.Load() || wire.IsRead(method) {
		return nil, false, nil
	}
	if u.caller != c || u.call.method != method || !bytes.Equal(u.request, request) {
		return nil, true, fault.Invalid.Errorf("a resumed call must repeat the first one, on the same client")
	}
	select {
	case <-u.call.done:
	case <-ctx.Done():
		return nil, true, u
	case <-c.closing:
		return nil, true, u
	}
	if fault.OutcomeUnknown.Has(u.call.err) {
		return nil, true, c.forgotten(u.call, u.request)
	}
	if u.settled.Swap(true) || fault.Withdrawn.Has(u.call.err) || fault.Timeout.Has(u.call.err) {
		return nil, false, nil
	}
	return u.call.response, true, u.call.err
}
