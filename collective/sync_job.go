package collective

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// jobPoints holds a job's sync points by pointKey. Those of past generations stay until they are idle
// for long enough, so that every party of a released round can still read its values.
type jobPoints struct {
	byKey   btree.Map[string, *SyncPoint]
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

func (ps *jobPoints) copy() jobPoints {
	return jobPoints{*ps.byKey.Copy(), *ps.open.Copy(), *ps.tickets.Copy(), ps.waiters.Copy(), ps.timers.Copy(), ps.bytes}
}

// add takes in a sync point with whatever waits it has.
func (ps *jobPoints) add(p *SyncPoint) {
	key := pointKey(p.id)
	ps.byKey.Set(key, p)
	ps.account(key, p, 0, ordered.Never)
	for ticket, id := range p.open.waits.Scan {
		ps.tickets.Set(ticket, key)
		ps.waiters.Add(id, key)
	}
}

// edit changes a sync point, and keeps the indexes of whole points up to date.
func (ps *jobPoints) edit(key string, change func(*SyncPoint)) {
	p, _ := ps.byKey.GetMut(key)
	size, deadline := p.Size(), p.Deadline()
	change(p)
	ps.account(key, p, size, deadline)
}

func (ps *jobPoints) account(key string, p *SyncPoint, oldSize int64, oldDeadline time.Duration) {
	ps.bytes += p.Size() - oldSize
	ps.timers.Move(key, oldDeadline, p.Deadline())
	if p.isOpen() {
		ps.open.Insert(key)
	} else {
		ps.open.Delete(key)
	}
}

// dropWaits forgets the waits of a round that is about to close.
func (ps *jobPoints) dropWaits(key string, p *SyncPoint) {
	if p.open.waits.Len() == ps.tickets.Len() { // they are all that the job has
		ps.tickets, ps.waiters = btree.Map[uint64, string]{}, ordered.Pairs[string, string]{}
		return
	}
	for ticket, id := range p.open.waits.Scan {
		ps.tickets.Delete(ticket)
		ps.waiters.Remove(id, key)
	}
}

func (ps *jobPoints) forgetIdle(now time.Duration) {
	for key := range ps.timers.Due(now) {
		p, _ := ps.byKey.Delete(key)
		ps.bytes -= p.Size()
	}
}

// waitingAt names a few of the points at which a party waits, leaving out one key.
func (ps *jobPoints) waitingAt(id, except string) (names []string) {
	for _, key := range ps.waiters.With(id) {
		if key != except && len(names) < fewNames {
			names = append(names, key[generationDigits:])
		}
	}
	return names
}

// Arrive holds a call at one of the job's sync points, unless it repeats a released round and so has
// its response.
func (j *Job) Arrive(now time.Duration, ticket uint64, call *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	key, generation := pointKey(call.Point), call.Point.GetGeneration()
	p, exists := j.points.byKey.Get(key)
	var err error
	if !exists {
		p, err = NewSyncPoint(call.Point)
	}
	if err == nil && generation != 0 {
		err = j.checkGeneration(generation)
	}
	if err != nil {
		return nil, err
	}
	if response, err := p.screen(call); response != nil || err != nil {
		return response, err
	}
	if err := cmp.Or(j.checkWait(generation), j.checkParty(call)); err != nil {
		return nil, err
	}
	j.use(now)
	if !exists {
		j.points.add(p)
	}
	j.points.tickets.Set(ticket, key)
	j.points.waiters.Add(call.Id, key)
	j.points.edit(key, func(p *SyncPoint) {
		opens := !p.isOpen()
		if p.admit(now, ticket, call); opens {
			j.expect(p)
		}
		j.releaseIfComplete(now, key, p)
	})
	return nil, nil
}

func (j *Job) checkParty(call *pb.ArriveRequest) error {
	t, generation := j.tasks.get(call.Id), call.Point.GetGeneration()
	switch everyone := call.Parties == 0 && len(call.Among) == 0; {
	case everyone && generation == 0:
		return fault.Invalid.Errorf("sync point %q needs a number of parties, their IDs, or a generation", call.Point.GetName())
	case everyone && (t == nil || !t.member()):
		return fault.Precondition.Errorf("%q is not a member of generation %d of job %q", call.Id, generation, j.name)
	case call.Parties == 0 && t != nil && !t.live():
		return fault.Evicted.Errorf("in job %q, %s", j.name, t.reason)
	case generation != 0 && !j.generation.lost.IsZero():
		return fault.MemberDied.Errorf("in job %q, %s", j.name, j.generation.lost)
	}
	return nil
}

// expect sets whom a round that has just opened waits for.
func (j *Job) expect(p *SyncPoint) {
	for _, id := range p.open.among {
		if t := j.tasks.get(id); t != nil && t.done {
			p.open.stopWaitingFor(id)
		}
	}
	if !p.open.forEveryMember() {
		return
	}
	p.open.missing = *j.tasks.working.Copy()
	for _, id := range p.open.arrived.Keys() {
		a, _ := p.open.arrived.Get(id)
		a.needed = p.open.excuse(id)
		p.open.setArrival(id, a)
	}
}

func (o *openRound) forEveryMember() bool { return o.parties == 0 && len(o.among) == 0 }

func (o *openRound) stopWaitingFor(id string) {
	o.excuse(id)
	if a, found := o.arrived.Get(id); found {
		a.needed = false
		o.setArrival(id, a)
	}
}

func (j *Job) releaseIfComplete(now time.Duration, key string, p *SyncPoint) {
	if p.complete() {
		j.points.dropWaits(key, p)
		j.answer(p.release(now))
	}
}

// stopWaitingFor lets the open rounds go on without a task whose work is done.
func (j *Job) stopWaitingFor(now time.Duration, name string) {
	for _, key := range j.points.open.Keys() {
		j.points.edit(key, func(p *SyncPoint) {
			p.open.stopWaitingFor(name)
			j.releaseIfComplete(now, key, p)
		})
	}
}

// failRounds fails every party of the open rounds that match.
func (j *Job) failRounds(now time.Duration, err error, match func(*SyncPoint) bool) {
	for _, key := range j.points.open.Keys() {
		if p, _ := j.points.byKey.Get(key); match(p) {
			j.points.edit(key, func(p *SyncPoint) {
				j.points.dropWaits(key, p)
				j.answer(Answer{Tickets: p.close(now), Err: err})
			})
		}
	}
}

func (j *Job) withdrawArrival(now time.Duration, ticket uint64) (account string) {
	if key, found := j.points.tickets.Delete(ticket); found {
		j.points.edit(key, func(p *SyncPoint) {
			account = p.account(j)
			if id, gone := p.withdraw(now, ticket); gone {
				j.points.waiters.Remove(id, key)
			}
		})
	}
	return account
}

// SyncPoint returns one of the job's sync points, to look at.
func (j *Job) SyncPoint(id *pb.SyncPointID) (*SyncPoint, error) {
	if p, found := j.points.byKey.Get(pointKey(id)); found {
		return p, nil
	}
	return nil, fault.NotFound.Errorf("job %q has no sync point %.300q in generation %d", j.name, id.GetName(), id.GetGeneration())
}

// OpenSyncPoints describes the sync points at which parties wait, from a SyncPointToken on.
func (j *Job) OpenSyncPoints(now time.Duration, from string, most int) iter.Seq[*pb.SyncPoint] {
	return func(yield func(*pb.SyncPoint) bool) {
		j.points.open.Ascend(from, func(key string) bool {
			p, _ := j.points.byKey.Get(key)
			return yield(p.Describe(now, most, j))
		})
	}
}

// SyncPointToken returns the place of a sync point among those of its job.
func SyncPointToken(p *pb.SyncPoint) string { return pointKey(p.Id) }
