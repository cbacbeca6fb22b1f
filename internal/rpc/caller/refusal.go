package caller

import (
	"context"
	"time"
)

// refusal is the next time that the cluster turns the caller away.
type refusal struct {
	came chan struct{}
	err  error
}

func newRefusal() *refusal { return &refusal{came: make(chan struct{})} }

// refuse fails the calls that are awaited, and then pauses. The caller goes on trying, since its
// credentials may be renewed.
func (c *Caller) refuse(ctx context.Context, err error) {
	c.mu.Lock()
	c.outage, c.refusal.err = err, err
	close(c.refusal.came)
	c.refusal = newRefusal()
	c.mu.Unlock()
	select {
	case <-time.After(tick):
	case <-ctx.Done():
	}
}

// turnAway ends a call at a refusal. A write that an earlier stream carried may have taken effect.
func (c *Caller) turnAway(call *Call, cause error) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !call.finished && c.withdraw(call) {
		c.finish(call, nil, cause)
	}
	if c.signal(); !call.finished {
		return nil, c.unknownOutcome(call)
	}
	return call.response, call.err
}
