package syncpoint

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// Set holds a job's sync points by pointKey. Those of past generations stay until they are idle
// for long enough, so that every party of a released round can still read its values.
type Set struct {
	byKey   btree.Map[string, *Point]
	open    btree.Set[string]
	tickets btree.Map[uint64, string]
	waiters ordered.Pairs[string, string] // the ID of a party, and the key of a point at which it waits
	timers  ordered.Timers[string]
	bytes   int64
}

const generationDigits = 16

func pointKey(id *pb.SyncPointID) string {
	var digits [generationDigits]byte
	hex.Encode(digits[:], binary.BigEndian.AppendUint64(nil, id.GetGeneration()))
	return string(digits[:]) + id.GetName()
}

// Copy takes constant time.
func (ps *Set) Copy() Set {
	return Set{*ps.byKey.Copy(), *ps.open.Copy(), *ps.tickets.Copy(), ps.waiters.Copy(), ps.timers.Copy(), ps.bytes}
}

// add takes in a sync point with whatever waits it has.
func (ps *Set) add(p *Point) {
	key := pointKey(p.id)
	ps.byKey.Set(key, p)
	ps.account(key, p, 0, ordered.Never)
	for ticket, ids := range p.open.waits.Scan {
		ps.tickets.Set(ticket, key)
		for _, id := range ids {
			ps.waiters.Add(id, key)
		}
	}
}

// edit changes a sync point, and keeps the indexes of whole points up to date.
func (ps *Set) edit(key string, change func(*Point)) {
	p, _ := ps.byKey.GetMut(key)
	size, deadline := p.Size(), p.Deadline()
	change(p)
	ps.account(key, p, size, deadline)
}

func (ps *Set) account(key string, p *Point, oldSize int64, oldDeadline time.Duration) {
	ps.bytes += p.Size() - oldSize
	ps.timers.Move(key, oldDeadline, p.Deadline())
	if p.isOpen() {
		ps.open.Insert(key)
	} else {
		ps.open.Delete(key)
	}
}

// dropWaits forgets the waits of a round that is about to close.
func (ps *Set) dropWaits(key string, p *Point) {
	if p.open.waits.Len() == ps.tickets.Len() { // they are all that the job has
		ps.tickets, ps.waiters = btree.Map[uint64, string]{}, ordered.Pairs[string, string]{}
		return
	}
	for ticket, ids := range p.open.waits.Scan {
		ps.tickets.Delete(ticket)
		for _, id := range ids {
			ps.waiters.Remove(id, key)
		}
	}
}

// ForgetIdle drops the sync points whose retention is over.
func (ps *Set) ForgetIdle(now time.Duration) {
	for key := range ps.timers.Due(now) {
		p, _ := ps.byKey.Delete(key)
		ps.bytes -= p.Size()
	}
}

// WaitingAt names a few of the points at which a party waits, leaving out one key.
func (ps *Set) WaitingAt(id, except string) (names []string) {
	for _, key := range ps.waiters.With(id) {
		if key != except && len(names) < cause.FewNames {
			names = append(names, key[generationDigits:])
		}
	}
	return names
}

// Token returns the place of a sync point among those of its job.
func Token(p *pb.SyncPoint) string { return pointKey(p.Id) }

// Parties is what a job's roster knows of the parties of its sync points.
type Parties interface {
	// Working returns those whom a round for every member waits for.
	Working() btree.Set[string]
	Done(id string) bool
	ExplainAbsence(*pb.MissingParty)
}

// Target is the sync point that a call is for, which the set may not have yet.
type Target struct {
	key    string
	point  *Point
	exists bool
}

// Target fails unless a sync point could have the ID. It changes nothing.
func (ps *Set) Target(id *pb.SyncPointID) (t Target, err error) {
	t.key = pointKey(id)
	if t.point, t.exists = ps.byKey.Get(t.key); !t.exists {
		t.point, err = New(id)
	}
	return t, err
}

// Released answers a call that repeats a released round. With neither a response nor an error, it may wait.
func (t Target) Released(call *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	return t.point.check(call)
}

// Arrive holds a call that has passed Released, and releases its round if that is complete.
func (ps *Set) Arrive(now time.Duration, ticket uint64, at Target, call *pb.ArriveRequest, parties Parties) (answers []consume.Answer) {
	key := at.key
	if !at.exists {
		ps.add(at.point)
	}
	ps.tickets.Set(ticket, key)
	for _, id := range Arriving(call) {
		ps.waiters.Add(id, key)
	}
	ps.edit(key, func(p *Point) {
		opens := !p.isOpen()
		if p.admit(now, ticket, call); opens {
			p.open.expect(parties)
		}
		answers = ps.releaseIfComplete(now, key, p)
	})
	return answers
}

func (ps *Set) releaseIfComplete(now time.Duration, key string, p *Point) []consume.Answer {
	if !p.complete() {
		return nil
	}
	ps.dropWaits(key, p)
	return []consume.Answer{p.release(now)}
}

// StopWaitingFor lets the open rounds go on without a task whose work is done.
func (ps *Set) StopWaitingFor(now time.Duration, name string) (answers []consume.Answer) {
	for _, key := range ps.open.Keys() {
		ps.edit(key, func(p *Point) {
			p.open.stopWaitingFor(name)
			answers = append(answers, ps.releaseIfComplete(now, key, p)...)
		})
	}
	return answers
}

// FailRounds fails every party of the open rounds that match.
func (ps *Set) FailRounds(now time.Duration, err error, match func(*Point) bool) (answers []consume.Answer) {
	for _, key := range ps.open.Keys() {
		if p, _ := ps.byKey.Get(key); match(p) {
			ps.edit(key, func(p *Point) {
				ps.dropWaits(key, p)
				answers = append(answers, consume.Answer{Tickets: p.close(now), Err: err})
			})
		}
	}
	return answers
}

// Withdraw forgets a wait, and says who was missing.
func (ps *Set) Withdraw(now time.Duration, ticket uint64, parties Parties) (account string) {
	if key, found := ps.tickets.Delete(ticket); found {
		ps.edit(key, func(p *Point) {
			account = p.account(ps.explainer(p, parties))
			for _, id := range p.withdraw(now, ticket) {
				ps.waiters.Remove(id, key)
			}
		})
	}
	return account
}

func (ps *Set) explainer(at *Point, parties Parties) explainer {
	return func(missing *pb.MissingParty) {
		missing.WaitingAt = ps.WaitingAt(missing.Id, pointKey(at.id))
		parties.ExplainAbsence(missing)
	}
}

// Find returns a sync point, to look at.
func (ps *Set) Find(id *pb.SyncPointID) (*Point, bool) { return ps.byKey.Get(pointKey(id)) }

// Describe is the point's own, and also says why each party is missing.
func (ps *Set) Describe(now time.Duration, p *Point, most int, parties Parties) *pb.SyncPoint {
	return p.describe(now, most, ps.explainer(p, parties))
}

// Open yields the sync points at which parties wait, from a token on.
func (ps *Set) Open(from string) iter.Seq[*Point] {
	return func(yield func(*Point) bool) {
		ps.open.Ascend(from, func(key string) bool {
			p, _ := ps.byKey.Get(key)
			return yield(p)
		})
	}
}

// AnyOpen reports whether any party waits.
func (ps *Set) AnyOpen() bool { return ps.open.Len() > 0 }

// Len counts the sync points, idle ones too.
func (ps *Set) Len() int { return ps.byKey.Len() }

// Size estimates their bytes of memory.
func (ps *Set) Size() int64 { return ps.bytes }

// Deadline is when ForgetIdle next has work to do, or ordered.Never.
func (ps *Set) Deadline() time.Duration { return ps.timers.Next() }
