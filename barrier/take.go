package barrier

import (
	"math"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// replyRoom is what tuples may take of a reply; the rest is for the shapes of the components.
const replyRoom = wire.MaxReplyBytes - 64<<10

// Take asks for the oldest ready tuples. TakeRequest in the gRPC API describes the fields.
type Take struct {
	Count           int64
	AllowSmallBatch bool
	Lease           time.Duration
	HasMaxWait      bool
	MaxWait         time.Duration
	MaxBytes        int64
	Follow          bool
	Share           Share
}

type waitingTake struct {
	Take
	ripeAt time.Duration // when its longest wait ends; Never once it has, or if it has none
	ripe   bool
}

// flexible takes accept whatever a closed barrier has ready.
func (t Take) flexible() bool { return t.Follow || t.HasMaxWait }

// trims says whether the take gets fewer tuples, instead of an error, when they would not fit.
func (t Take) trims() bool { return t.flexible() || t.MaxBytes > 0 }

// Take puts a take in line, where an Outcome ends it. A take of zero is done at once and does not wait.
func (b *Barrier) Take(now time.Duration, ticket uint64, t Take) (waits bool, err error) {
	switch {
	case t.Count < 0:
		return false, fault.Invalid.Errorf("cannot take a negative count of tuples: %d", t.Count)
	case t.MaxBytes < 0:
		return false, fault.Invalid.Errorf("max bytes is negative: %d", t.MaxBytes)
	case b.Options.Capacity > 0 && t.Count > b.Options.Capacity:
		return false, fault.Invalid.Errorf("a take of %d is above the capacity of barrier %q, which is %d", t.Count, b.Name, b.Options.Capacity)
	case t.Count%b.unit() != 0:
		return false, fault.Invalid.Errorf("a take of %d would split a group: barrier %q has groups of %d", t.Count, b.Name, b.unit())
	case t.Share != Share{}:
		err := b.awaitShare(ticket, t)
		return err == nil, err
	}
	ready := b.ready.count
	if b.closed && t.AllowSmallBatch && !t.flexible() {
		// As in TensorFlow, incomplete keys do not count here. Leased tuples do, or they could be stranded.
		if ready == 0 && b.leases.count == 0 {
			return false, b.drainedError(t)
		}
		if ready > 0 {
			t.Count = min(t.Count, ready)
		}
	}
	if b.hopeless(t) {
		return false, b.drainedError(t)
	}
	if t.Count == 0 {
		return false, nil
	}
	if framing, least := b.replyCost(); !t.trims() && !t.AllowSmallBatch && t.Count > replyRoom/(framing+least) {
		return false, tooLarge(t.Count)
	}
	waiting := waitingTake{Take: t, ripeAt: ordered.Never}
	if t.HasMaxWait {
		waiting.ripeAt = now + t.MaxWait
	}
	b.parkTake(ticket, waiting)
	return true, nil
}

// hopeless reports whether a closed barrier can never give a take what it would accept.
func (b *Barrier) hopeless(t Take) bool {
	ready, toCome := b.ready.count, b.incomplete.count+b.leases.count
	switch {
	case !b.closed:
		return false
	case t.flexible() || t.AllowSmallBatch:
		return ready+toCome == 0
	case t.MaxBytes > 0:
		return toCome == 0 && (ready == 0 || !b.fills(t))
	}
	return ready+toCome < max(t.Count, 1)
}

// fills reports whether the ready tuples are as many, or as large, as a take can hold.
func (b *Barrier) fills(t Take) bool {
	ready := b.ready.count
	if ready >= t.Count || t.MaxBytes > 0 && b.ready.bytes >= t.MaxBytes {
		return true
	}
	if !t.trims() {
		return false
	}
	framing, _ := b.replyCost()
	return b.ready.bytes+ready*framing >= replyRoom
}

// settlesForLess reports whether a take that the ready tuples do not fill accepts them now.
func (b *Barrier) settlesForLess(t waitingTake) bool {
	if t.flexible() {
		return b.closed || t.ripe
	}
	return t.AllowSmallBatch && b.closed && b.incomplete.count+b.leases.count == 0
}

// accepts reports whether a take at the head of the line would get tuples now.
func (b *Barrier) accepts(t waitingTake) bool {
	return b.ready.count > 0 && (b.fills(t.Take) || b.settlesForLess(t))
}

// heldUp reports, after flow, whether the head of the line waits only for the gate.
func (b *Barrier) heldUp() bool {
	_, t, found := b.takes.Min()
	return found && b.accepts(t)
}

// Due returns the waiting calls that are sure to be served, up to consume.Window of each line.
func (b *Barrier) Due() []uint64 { return append(b.dueTakes(), b.dueClaims()...) }

func (b *Barrier) dueTakes() (tickets []uint64) {
	if !b.heldUp() {
		return nil
	}
	left := b.ready.count
	for ticket, t := range b.takes.Scan {
		covered := tickets == nil || left >= t.Count || left > 0 && b.settlesForLess(t)
		if !covered || len(tickets) == consume.Window {
			break
		}
		tickets, left = append(tickets, ticket), left-min(left, t.Count)
	}
	return tickets
}

// serveTake ends the take at the head of the line if it can, and reports whether it did.
func (b *Barrier) serveTake(now time.Duration, gate consume.Gate) bool {
	ticket, t, found := b.takes.Min()
	switch {
	case !found:
		return false
	case t.Share.Shares > 0 && b.rounds.decided(t.Share.Round):
		b.answerable.Insert(ticket)
	case b.hopeless(t.Take):
		b.endTake(Outcome{Ticket: ticket, Err: b.drainedError(t.Take)})
	case b.accepts(t) && gate.Open(ticket) && t.Share.Shares > 0:
		b.makeRound(ticket, t.Take)
	case b.accepts(t) && gate.Open(ticket):
		b.endTake(b.deliver(now, ticket, t.Take, gate.Limit(ticket)))
	default:
		return false
	}
	return true
}

func (b *Barrier) deliver(now time.Duration, ticket uint64, t Take, limit consume.Limit) Outcome {
	wanted := min(t.Count, b.ready.count)
	count := b.fitting(&b.ready, wanted, t.MaxBytes)
	if int64(count) < wanted && !t.trims() {
		return Outcome{Ticket: ticket, Err: tooLarge(wanted)}
	}
	count, err := b.receivableGroups(&b.ready, count, t.trims(), limit)
	if err != nil {
		return Outcome{Ticket: ticket, Err: err}
	}
	if t.flexible() && t.Lease > 0 {
		count = b.wholeGroups(&b.ready, b.isolateLastChance(count))
	}
	taken := b.ready.popOldest(count)
	if t.Lease > 0 {
		b.leases.lend(ticket, now+t.Lease, taken)
	}
	return Outcome{Ticket: ticket, Taken: taken, Leased: t.Lease > 0}
}

// fitting counts how many of the oldest tuples, up to wanted, fit both a reply and maxBytes.
func (b *holdings) fitting(from *tuples, wanted, maxBytes int64) (count int) {
	if maxBytes == 0 {
		maxBytes = math.MaxInt64
	}
	framing, _ := b.replyCost()
	if from.bytes <= maxBytes && from.bytes+framing*from.count <= replyRoom {
		return int(min(wanted, from.count))
	}
	var bytes int64
	for r, position := range from.all() {
		bytes += r.bytesAt(position)
		if int64(count) == wanted || count > 0 && (bytes > maxBytes || bytes+framing*int64(count+1) > replyRoom) {
			break
		}
		count++
	}
	return count
}

func (b *Barrier) endTake(outcome Outcome) {
	b.unparkTake(outcome.Ticket)
	b.outcomes = append(b.outcomes, outcome)
}

func (b *Barrier) drainedError(t Take) error {
	return fault.Drained.Errorf("barrier %q is closed and cannot fill a take of %d: %s", b.Name, t.Count, b.supply())
}

func tooLarge(count int64) error {
	return fault.Limit.Errorf("%d tuples would pass the reply limit of %d bytes; take fewer, or set max bytes", count, wire.MaxReplyBytes)
}
