package barrier

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

const (
	// ampleRoom holds the text of the largest reply.
	ampleRoom = 512 << 20
	// trialLease outlasts the largest reply on a slow link.
	trialLease = 10 * time.Minute
)

// taker hands batches to standard output, and loses none that it cannot write.
type taker struct {
	session *core.Session
	out     *core.Output
	console *core.Console
	barrier *client.Barrier
	printer *tuplePrinter
	count   int
	options []client.TakeOption
}

// prepare returns the options of the next take. If a plain take might not fit its file, it is made on
// trial: under a lease, until its size is known.
func (t *taker) prepare() (options []client.TakeOption, err error) {
	if err := t.out.Destination.Check(); err != nil {
		return nil, core.NothingConsumed(err)
	}
	if t.printer.leased || t.out.Destination.CheckRoom(ampleRoom) == nil {
		return t.options, nil
	}
	return append(slices.Clip(t.options), client.WithLease(trialLease)), nil
}

func (t *taker) once(ctx context.Context) error {
	options, err := t.prepare()
	if err != nil {
		return err
	}
	wait, cancel := t.session.Wait(ctx)
	defer cancel()
	batch, err := t.barrier.Take(wait, t.count, options...)
	if err != nil {
		return err
	}
	return t.deliver(ctx, batch)
}

// follow takes batches until the barrier is drained, and calls delivered after each.
func (t *taker) follow(ctx context.Context, delivered func(*client.Lease)) error {
	for {
		options, err := t.prepare()
		if err != nil {
			return err
		}
		var batch client.Batch
		err = core.Each(ctx, t.session.WaitLimit, func(ctx context.Context) iter.Seq2[client.Batch, error] {
			return t.barrier.Batches(ctx, t.count, options...)
		}, func(first client.Batch) error {
			batch = first
			return core.ErrEnough
		})
		if err != nil || len(batch.Tuples) == 0 {
			return err
		}
		if err := t.deliver(ctx, batch); err != nil {
			return err
		}
		delivered(batch.Lease)
	}
}

func (t *taker) setAside(ctx context.Context) error {
	call, cancel := t.session.Call(ctx)
	defer cancel()
	tuples, err := t.barrier.TakeSetAside(call, t.count)
	if err != nil {
		return err
	}
	return t.deliver(ctx, client.Batch{Tuples: tuples})
}

// share loses nothing if it cannot print, since it can be taken again.
func (t *taker) share(ctx context.Context, share client.Share) error {
	wait, cancel := t.session.Wait(ctx)
	defer cancel()
	tuples, err := t.barrier.TakeShare(wait, t.count, share)
	if err != nil {
		return err
	}
	if _, err := t.out.Direct.Write(t.printer.text(client.Batch{Tuples: tuples})); err != nil {
		return core.NothingConsumed(err)
	}
	return nil
}

func (t *taker) claim(ctx context.Context, stage client.Stage) error {
	if _, err := t.prepare(); err != nil {
		return err
	}
	wait, cancel := t.session.Wait(ctx)
	defer cancel()
	claim, err := t.barrier.Claim(wait, stage, t.count)
	if err != nil {
		return err
	}
	t.printer.claimed = append([]string{}, claim.Components...)
	return t.deliver(ctx, client.Batch{Tuples: claim.Tuples, Lease: claim.Lease})
}

// deliver goes on after a signal, since the batch has been taken.
func (t *taker) deliver(ctx context.Context, batch client.Batch) error {
	ctx = context.WithoutCancel(ctx)
	text := t.printer.text(batch)
	if !t.printer.leased && batch.Lease != nil {
		if err := t.out.Destination.CheckRoom(len(text)); err != nil {
			return t.giveBack(ctx, batch, 0, err)
		}
		// Before the write, so that no tuple is printed twice.
		if err := batch.Lease.Ack(ctx); err != nil {
			return err
		}
	}
	written, err := t.out.Direct.Write(text)
	if err == nil {
		return nil
	}
	rest := text[bytes.LastIndexByte(text[:written], '\n')+1:]
	unwritten := min(bytes.Count(rest, []byte("\n")), len(batch.Tuples)) // the first line may be a header
	if t.printer.leased {
		return t.giveBack(ctx, batch, len(batch.Tuples)-unwritten, err)
	}
	where := t.console.Rescue(rest)
	return core.WithFields(
		core.TookEffect("%v; the %s left went to %s", core.OutputError{Cause: err}, core.Count(unwritten, "tuple"), where),
		map[string]any{"unwritten": where},
	)
}

// giveBack releases the tuples from a position on.
func (t *taker) giveBack(ctx context.Context, batch client.Batch, first int, cause error) error {
	ctx, cancel := t.session.Call(ctx)
	defer cancel()
	for first > 0 && first < len(batch.Tuples) && batch.Tuples[first].Group != "" && batch.Tuples[first].Group == batch.Tuples[first-1].Group {
		first-- // a group goes back as one
	}
	positions := make([]int, len(batch.Tuples)-first)
	for i := range positions {
		positions[i] = first + i
	}
	var err error
	if first == 0 {
		err = batch.Lease.Release(ctx)
	} else {
		err = batch.Lease.ReleasePositions(ctx, positions)
	}
	if err != nil {
		err = fmt.Errorf("%w; its tuples go back when lease %d runs out", core.OutputError{Cause: cause}, batch.Lease.Token())
	}
	return cmp.Or(err, core.NothingConsumed(cause))
}
