package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/dfnode/dfnode/client"
)

const (
	// ampleRoom holds the text of the largest reply.
	ampleRoom = 512 << 20
	// trialLease outlasts the largest reply on a slow link.
	trialLease = 10 * time.Minute
)

// taker hands batches to standard output, and loses none that it cannot write.
type taker struct {
	session *session
	out     *output
	console *console
	barrier *client.Barrier
	printer *tuplePrinter
	count   int
	options []client.TakeOption
}

// prepare returns the options of the next take. If a plain take might not fit its file, it is made on
// trial: under a lease, until its size is known.
func (t *taker) prepare() (options []client.TakeOption, err error) {
	if err := t.out.destination.check(); err != nil {
		return nil, nothingConsumed(err)
	}
	if t.printer.leased || t.out.destination.checkRoom(ampleRoom) == nil {
		return t.options, nil
	}
	return append(slices.Clip(t.options), client.WithLease(trialLease)), nil
}

func (t *taker) once(ctx context.Context) error {
	options, err := t.prepare()
	if err != nil {
		return err
	}
	wait, cancel := t.session.wait(ctx)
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
		err = each(ctx, t.session.waitLimit, func(ctx context.Context) iter.Seq2[client.Batch, error] {
			return t.barrier.Batches(ctx, t.count, options...)
		}, func(first client.Batch) error {
			batch = first
			return errEnough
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
	call, cancel := t.session.call(ctx)
	defer cancel()
	tuples, err := t.barrier.TakeSetAside(call, t.count)
	if err != nil {
		return err
	}
	return t.deliver(ctx, client.Batch{Tuples: tuples})
}

// deliver goes on after a signal, since the batch has been taken.
func (t *taker) deliver(ctx context.Context, batch client.Batch) error {
	ctx = context.WithoutCancel(ctx)
	text := t.printer.text(batch)
	if !t.printer.leased && batch.Lease != nil {
		if err := t.out.destination.checkRoom(len(text)); err != nil {
			return t.giveBack(ctx, batch, 0, err)
		}
		// Before the write, so that no tuple is printed twice.
		if err := batch.Lease.Ack(ctx); err != nil {
			return err
		}
	}
	written, err := t.out.direct.Write(text)
	if err == nil {
		return nil
	}
	rest := text[bytes.LastIndexByte(text[:written], '\n')+1:]
	unwritten := min(bytes.Count(rest, []byte("\n")), len(batch.Tuples)) // the first line may be a header
	if t.printer.leased {
		return t.giveBack(ctx, batch, len(batch.Tuples)-unwritten, err)
	}
	where := t.console.rescue(rest)
	return detailedError{
		tookEffect("%v; the %s left went to %s", outputError{cause: err}, count(unwritten, "tuple"), where),
		map[string]any{"unwritten": where},
	}
}

// giveBack releases the tuples from a position on.
func (t *taker) giveBack(ctx context.Context, batch client.Batch, first int, cause error) error {
	ctx, cancel := t.session.call(ctx)
	defer cancel()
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
		err = fmt.Errorf("%w; its tuples go back when lease %d runs out", outputError{cause: cause}, batch.Lease.Token())
	}
	return cmp.Or(err, nothingConsumed(cause))
}
