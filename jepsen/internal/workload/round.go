package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

const (
	// thinkTime is the mean pause between one actor's calls.
	thinkTime = 30 * time.Millisecond
	// patience keeps a call short of the two seconds after which a silent caller's take would
	// leave the line and join it again.
	patience = time.Second
)

// round is one object's life.
type round struct {
	bed            *testbed.Testbed
	workload, name string
	clients        []*testbed.Client
	random         *rand.Rand // for the goroutine that plays
	ctx            context.Context
	fail           context.CancelCauseFunc
	// last is set for the round after healing, which had best be quick.
	last bool
	// afterwards holds the clean-up that the next round need not wait for.
	afterwards *sync.WaitGroup

	actors sync.WaitGroup
	serial atomic.Int64
}

// next returns a number that is new in this round.
func (r *round) next() int { return int(r.serial.Add(1)) }

// actor makes calls one after another.
type actor struct {
	*round
	client *testbed.Client
	random *rand.Rand
}

// as returns an actor on one of the workload's clients.
func (r *round) as(number int) *actor {
	return &actor{r, r.clients[number%len(r.clients)], fork(r.random)}
}

// start runs an actor beside the others. Its error fails the round.
func (r *round) start(number int, act func(*actor) error) {
	a := r.as(number)
	r.actors.Go(func() {
		if err := act(a); err != nil {
			r.fail(fmt.Errorf("%s: %w", a.client.Name, err))
		}
	})
}

// wait waits for the actors started so far.
func (r *round) wait() error {
	r.actors.Wait()
	return context.Cause(r.ctx)
}

func (a *actor) think() bool { return wait.For(a.ctx, a.upTo(2*thinkTime)) }

func (a *actor) upTo(d time.Duration) time.Duration { return time.Duration(a.random.Int64N(int64(d))) }

func (a *actor) oneIn(n int) bool { return a.random.IntN(n) == 0 }

// call is a request to the cluster, and its output for the history.
type call func(ctx context.Context) (output any, err error)

// record makes a call and adds it to the history.
func (a *actor) record(ctx context.Context, kind string, input any, do call) error {
	op := history.Op{
		Source: a.workload, Object: a.name, Actor: a.client.Name, Kind: kind, Input: history.Encode(input), Call: a.bed.Recorder.Now(),
	}
	output, err := do(ctx)
	if op.Outcome = outcomeOf(err); err == nil {
		op.Output = history.Encode(output)
	} else {
		op.Note = err.Error()
	}
	a.bed.Recorder.Add(op)
	return err
}

func outcomeOf(err error) string {
	for _, known := range []struct {
		err     error
		outcome string
	}{
		{nil, history.OK},
		{client.ErrOutcomeUnknown, history.Unknown},
		{context.DeadlineExceeded, history.NoEffect},
		{context.Canceled, history.NoEffect},
		{client.ErrBarrierClosed, model.Closed},
		{client.ErrDrained, model.Drained},
		{client.ErrDuplicateKey, model.Duplicate},
		{client.ErrLeaseLost, model.LeaseLost},
		{client.ErrExists, model.Exists},
		{client.ErrListFull, model.Full},
		{client.ErrListEmpty, model.Empty},
		{client.ErrOverflow, model.Overdrawn},
		{client.ErrConflict, model.Conflict},
	} {
		if errors.Is(err, known.err) {
			return known.outcome
		}
	}
	return history.Failed
}

// unforeseen passes on only an error that no model explains.
func unforeseen(err error) error {
	if outcomeOf(err) == history.Failed {
		return err
	}
	return nil
}

// within gives up on a call after d, by a deadline or by cancelling it.
func (a *actor) within(d time.Duration, do call) call {
	byDeadline := !a.oneIn(3)
	return func(ctx context.Context) (any, error) {
		if byDeadline {
			ctx, cancel := context.WithTimeout(ctx, d)
			defer cancel()
			return do(ctx)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(d, cancel).Stop()
		return do(ctx)
	}
}

func (a *actor) impatient(do call) call { return a.within(patience, do) }

// anyManner is mostly impatient.
func (a *actor) anyManner(do call) call {
	if a.oneIn(4) {
		return a.insisting(do)
	}
	return a.impatient(do)
}

// insisting makes a call until its outcome is known and is not a timeout. Either it simply waits, or
// it keeps giving up and resuming; the effect must be the same.
func (a *actor) insisting(do call) call {
	if a.oneIn(2) {
		return do
	}
	return func(ctx context.Context) (output any, err error) {
		for attempt := a.within(100*time.Millisecond+a.upTo(time.Second), do); ; {
			output, err = attempt(client.Resume(ctx, err))
			if outcome := outcomeOf(err); outcome != history.Unknown && outcome != history.NoEffect || ctx.Err() != nil {
				return output, err
			}
		}
	}
}
