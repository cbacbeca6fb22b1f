package caller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// grace is how long a withdrawn call may take to learn whether it had taken effect.
const grace = 2 * time.Second

var errClosed = fault.Withdrawn.Errorf("the client is closed")

// Call is a call that has started.
type Call struct {
	method   string
	read     bool
	deadline time.Time
	done     chan struct{}

	// Guarded by the Caller's lock, and fixed once done is closed.
	request   []byte
	number    uint64 // 0 until it is sent
	withdrawn bool
	finished  bool
	response  []byte
	err       error
}

func (c *Call) endedByWithdrawal() bool {
	return c.withdrawn && (fault.Withdrawn.Has(c.err) || fault.Timeout.Has(c.err))
}

// Invoke calls the method at a gRPC path, and decodes its answer into response.
func (c *Caller) Invoke(ctx context.Context, method string, request, response proto.Message) error {
	encoded, err := encodeRequest(request)
	if err != nil {
		return err
	}
	answer, err := c.Do(ctx, method, encoded)
	if err != nil {
		return err
	}
	return decodeAnswer(method, answer, response)
}

// Begin is Invoke in two halves: it queues the call behind those started before, and finish waits for it.
func (c *Caller) Begin(ctx context.Context, method string, request, response proto.Message) (finish func() error) {
	var call *Call
	encoded, err := encodeRequest(request)
	if err == nil {
		call, err = c.Start(ctx, method, encoded)
	}
	return func() error {
		if err != nil {
			return err
		}
		answer, err := c.Wait(ctx, call)
		if err != nil {
			return err
		}
		return decodeAnswer(method, answer, response)
	}
}

func encodeRequest(request proto.Message) ([]byte, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	if err != nil {
		return nil, fault.Invalid.Errorf("names and keys must be UTF-8: %v", err)
	}
	return encoded, nil
}

func decodeAnswer(method string, answer []byte, response proto.Message) error {
	if err := wire.UnmarshalSharing(answer, response); err != nil {
		return fault.Internal.Errorf("cannot decode the answer to %s: %v", method, err)
	}
	return nil
}

// Do is Invoke for encoded messages.
func (c *Caller) Do(ctx context.Context, method string, request []byte) ([]byte, error) {
	if response, resumed, err := c.resume(ctx, method, request); resumed {
		return response, err
	}
	call, err := c.Start(ctx, method, request)
	if err != nil {
		return nil, err
	}
	response, err := c.Wait(ctx, call)
	if unknown := (*UnknownOutcome)(nil); errors.As(err, &unknown) {
		unknown.request = request
	} else if fault.OutcomeUnknown.Has(err) {
		err = c.forgotten(call, request)
	}
	return response, err
}

// Start queues a call behind those started before. Only the deadline of ctx is kept.
func (c *Caller) Start(ctx context.Context, method string, request []byte) (*Call, error) {
	if err := wire.CheckRequestSize(len(request)); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, noEffect(ctx, nil)
	}
	call := &Call{method: method, read: wire.IsRead(method), request: request, done: make(chan struct{})}
	call.deadline, _ = ctx.Deadline()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, errClosed
	case c.open >= wire.MaxOpenCalls:
		return nil, fault.Limit.Errorf("this client has reached the limit of %d open calls", wire.MaxOpenCalls)
	}
	c.begin()
	c.open++
	c.queue = append(c.queue, call)
	c.signal()
	return call, nil
}

// Wait returns the answer to a call. When ctx ends first, it withdraws the call.
func (c *Caller) Wait(ctx context.Context, call *Call) ([]byte, error) {
	c.mu.Lock()
	if !c.closed {
		c.waiters.Add(1)
		defer c.waiters.Done()
	}
	refusal, lastShed := c.refusal, c.overloadAt
	c.mu.Unlock()
	select {
	case <-call.done:
		return call.response, call.err
	case <-refusal.came:
		return c.turnAway(call, refusal.err)
	case <-ctx.Done():
	case <-c.closing:
	}
	select {
	case <-call.done:
	case <-time.After(c.giveUp(ctx, call)):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch late := errors.Is(ctx.Err(), context.DeadlineExceeded); {
	case !call.finished:
		return nil, c.unknownOutcome(call)
	case late && call.endedByWithdrawal() && c.overloadAt.After(lastShed):
		return nil, noEffect(ctx, c.overload)
	case late && fault.Withdrawn.Has(call.err):
		return nil, fault.Timeout.Errorf("timed out: %v", call.err)
	case fault.Withdrawn.Has(call.err):
		return nil, fmt.Errorf("cancelled: %w", call.err)
	}
	return call.response, call.err
}

// giveUp withdraws a call, and returns how long to wait for its outcome.
func (c *Caller) giveUp(ctx context.Context, call *Call) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !call.finished && c.withdraw(call) {
		c.finish(call, nil, noEffect(ctx, c.outage))
	}
	c.signal()
	if c.outage != nil {
		// An outage that has outlasted an election is unlikely to end now.
		return grace - time.Since(c.outageSince)
	}
	return grace
}

// noEffect is the error of a call that ended before the cluster could act on it.
func noEffect(ctx context.Context, outage error) error {
	switch {
	case !errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fault.Withdrawn.Errorf("the call took no effect")
	case outage != nil:
		return fmt.Errorf("%w; the call took no effect: %w", outage, ctx.Err())
	}
	return fault.Timeout.Errorf("timed out: the call took no effect")
}
