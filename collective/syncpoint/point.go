// Package syncpoint holds parties until all have arrived, at a point of its own or in the set of a job.
// It follows the conventions of package collective.
package syncpoint

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// The limits of a sync point, and what it counts besides its values.
const (
	maxParties       = 1_000_000
	MaxPartyValue    = 64 << 10
	DefaultRetention = time.Hour
	// The latest keptRounds are remembered, and older ones up to KeptRoundBytes.
	keptRounds     = 4
	KeptRoundBytes = 4 << 20

	PointOverhead = 768
	partyOverhead = 64
)

// Point holds parties until all have arrived, round after round.
type Point struct {
	id *pb.SyncPointID
	// next is the lowest round that may still open.
	next      uint64
	retention time.Duration
	// since is when the round opened, or when the last wait ended.
	since time.Duration
	open  openRound

	released      btree.Map[uint64, []party] // each in the order of its IDs
	releasedBytes int64
}

type party struct {
	id    string
	value []byte
}

func partySize(id string, value []byte) int64 { return int64(partyOverhead + len(id) + len(value)) }

func roundSize(parties []party) (size int64) {
	for _, p := range parties {
		size += partySize(p.id, p.value)
	}
	return size + partyOverhead
}

// ArrivalGrowth bounds the bytes that an arrival adds.
func ArrivalGrowth(call *pb.ArriveRequest) int64 {
	size := PointOverhead + partySize(call.Id, call.Value)
	for _, id := range slices.Concat(call.Among, call.Alongside) {
		size += partySize(id, nil)
	}
	return size
}

// New returns a sync point that has had no round.
func New(id *pb.SyncPointID) (*Point, error) {
	if id.GetJob() == "" && id.GetGeneration() != 0 {
		return nil, fault.Invalid.Errorf("a sync point of generation %d needs a job", id.Generation)
	}
	own := &pb.SyncPointID{Name: id.GetName(), Job: id.GetJob(), Generation: id.GetGeneration()}
	return &Point{id: own}, wire.CheckName("sync point", id.GetName())
}

// Copy returns an independent sync point, in constant time.
func (p *Point) Copy() *Point {
	c, o := *p, &p.open
	c.released = *p.released.Copy()
	c.open.arrived, c.open.waits, c.open.missing, c.open.gaveUp = *o.arrived.Copy(), *o.waits.Copy(), *o.missing.Copy(), *o.gaveUp.Copy()
	return &c
}

// Size estimates its bytes of memory.
func (p *Point) Size() int64 { return PointOverhead + p.open.bytes + p.releasedBytes }

// Idle reports whether nobody waits at it, so that it only remembers rounds.
func (p *Point) Idle() bool { return !p.isOpen() }

func (p *Point) isOpen() bool { return p.open.waits.Len() > 0 }

// Deadline is when it is to be forgotten, or ordered.Never.
func (p *Point) Deadline() time.Duration {
	if p.isOpen() {
		return ordered.Never
	}
	return p.since + p.retention
}

// Arrive holds a call under its ticket, unless it repeats a released round and so has its response.
func (p *Point) Arrive(now time.Duration, ticket uint64, call *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	if call.Parties == 0 && len(call.Among) == 0 {
		return nil, fault.Invalid.Errorf("sync point %q needs a number of parties, their IDs, or a generation of a job", p.id.Name)
	}
	if response, err := p.check(call); response != nil || err != nil {
		return response, err
	}
	p.admit(now, ticket, call)
	return nil, nil
}

// check looks at a call and sorts its list of parties. It answers one for a round that is over.
func (p *Point) check(call *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	if err := checkArrival(call); err != nil {
		return nil, err
	}
	if call.Round != nil && *call.Round < p.next {
		parties, err := p.releasedRound(*call.Round)
		if err != nil {
			return nil, err
		}
		for _, id := range Arriving(call) {
			if _, found := findParty(parties, id); !found {
				return nil, fault.RoundOver.Errorf("round %d of sync point %q was released without %.300q", *call.Round, p.id.Name, id)
			}
		}
		return &pb.ArriveResponse{Round: *call.Round, Parties: int64(len(parties))}, nil
	}
	switch o := &p.open; {
	case !p.isOpen():
	case call.Round != nil && *call.Round != o.number:
		return nil, fault.Precondition.Errorf("%q came for round %d of sync point %q, but others wait in round %d", call.Id, *call.Round, p.id.Name, o.number)
	case call.Parties != o.parties || !slices.Equal(call.Among, o.among):
		return nil, fault.Precondition.Errorf("%q expects %s at sync point %q, but those who wait there expect %s",
			call.Id, partiesText(call.Parties, call.Among), p.id.Name, partiesText(o.parties, o.among))
	}
	return nil, nil
}

func checkArrival(call *pb.ArriveRequest) error {
	_, retentionErr := wire.Duration("retention", call.Retention)
	switch err := cmp.Or(wire.CheckName("party", call.Id), retentionErr); {
	case err != nil:
		return err
	case call.Parties < 0 || call.Parties > maxParties || len(call.Among) > wire.MaxKeys:
		return fault.Invalid.Errorf("a round is for 1 to %d parties, or for a list of up to %d", maxParties, wire.MaxKeys)
	case call.Parties > 0 && len(call.Among) > 0:
		return fault.Invalid.Errorf("give the number of parties or their IDs, not both")
	case len(call.Alongside) > 0 && (call.Parties > 0 || len(call.Among) > 0):
		return fault.Invalid.Errorf("tasks arrive alongside another only in a round for every member of a generation")
	case len(slices.Compact(slices.Sorted(slices.Values(call.Alongside)))) < len(call.Alongside):
		return fault.Invalid.Errorf("a task is listed twice among those that arrive alongside")
	case len(call.Value) > MaxPartyValue:
		return fault.Limit.Errorf("a value of %d bytes is over the limit of %d for a party", len(call.Value), MaxPartyValue)
	case call.GetRound() > math.MaxInt64:
		return fault.Invalid.Errorf("round %d is over the limit of %d", call.GetRound(), math.MaxInt64)
	}
	slices.Sort(call.Among)
	for i, id := range call.Among {
		if err := wire.CheckName("party", id); err != nil {
			return err
		}
		if i > 0 && id == call.Among[i-1] {
			return fault.Invalid.Errorf("party %q is listed twice", id)
		}
	}
	if _, listed := slices.BinarySearch(call.Among, call.Id); len(call.Among) > 0 && !listed {
		return fault.Invalid.Errorf("%q is not among the parties %s", call.Id, cause.SomeNames(call.Among, len(call.Among)))
	}
	return nil
}

func findParty(parties []party, id string) (int, bool) {
	return slices.BinarySearchFunc(parties, id, func(p party, id string) int { return strings.Compare(p.id, id) })
}

func (p *Point) releasedRound(number uint64) ([]party, error) {
	if parties, found := p.released.Get(number); found {
		return parties, nil
	}
	return nil, fault.RoundOver.Errorf("sync point %q remembers no release of round %d; its next is round %d", p.id.Name, number, p.nextRound())
}

func (p *Point) nextRound() uint64 {
	if p.isOpen() {
		return p.open.number
	}
	return max(p.next, 1)
}

// admit holds a call that has been checked, and opens the round if it is the first.
func (p *Point) admit(now time.Duration, ticket uint64, call *pb.ArriveRequest) {
	o := &p.open
	if !p.isOpen() {
		p.since, p.retention = now, cmp.Or(call.Retention.AsDuration(), DefaultRetention)
		*o = openRound{number: p.nextRound(), parties: call.Parties}
		if call.Round != nil {
			o.number = *call.Round
		}
		o.setAmong(call.Among)
		for _, id := range call.Among {
			o.missing.Load(id)
		}
	}
	ids := Arriving(call)
	for i, id := range ids {
		a, _ := o.arrived.Get(id)
		if a.calls, a.needed = a.calls+1, o.excuse(id) || a.needed; i == 0 {
			a.value = call.Value
		}
		o.setArrival(id, a)
	}
	o.waits.Set(ticket, ids)
}

// Arriving returns the parties that a call brings.
func Arriving(call *pb.ArriveRequest) []string { return append([]string{call.Id}, call.Alongside...) }

// DependsOn reports whether a party is in the open round, or missing from it.
func (p *Point) DependsOn(id string) bool {
	_, arrived := p.open.arrived.Get(id)
	return arrived || p.open.missing.Contains(id) || p.open.gaveUp.Contains(id)
}

// Advance releases the round if it is complete. It is for a sync point that belongs to no job.
// Spent says that nothing is left to keep.
func (p *Point) Advance(now time.Duration) (answers []consume.Answer, spent bool) {
	if p.complete() {
		return []consume.Answer{p.release(now)}, false
	}
	return nil, now >= p.Deadline() || !p.isOpen() && p.next == 0
}

func (p *Point) complete() bool {
	return p.isOpen() && int64(p.open.arrived.Len()) == p.open.size()
}

func (p *Point) release(now time.Duration) consume.Answer {
	number, parties := p.open.number, make([]party, 0, p.open.arrived.Len())
	for id, a := range p.open.arrived.Scan {
		parties = append(parties, party{id, a.value})
	}
	p.next = number + 1
	p.remember(number, parties)
	for p.released.Len() > keptRounds && p.releasedBytes > KeptRoundBytes {
		_, oldest, _ := p.released.PopMin()
		p.releasedBytes -= roundSize(oldest)
	}
	return consume.Answer{Tickets: p.close(now), Response: &pb.ArriveResponse{Round: number, Parties: int64(len(parties))}}
}

func (p *Point) remember(number uint64, parties []party) {
	p.released.Set(number, parties)
	p.releasedBytes += roundSize(parties)
}

// close empties the open round, and returns the tickets that it held.
func (p *Point) close(now time.Duration) []uint64 {
	tickets := p.open.waits.Keys()
	p.open, p.since = openRound{}, now
	return tickets
}

// Withdraw forgets a wait, and says who was missing.
func (p *Point) Withdraw(now time.Duration, ticket uint64) string {
	account := p.account(nil)
	p.withdraw(now, ticket)
	return account
}

// withdraw returns the parties that are gone with the wait.
func (p *Point) withdraw(now time.Duration, ticket uint64) (gone []string) {
	o := &p.open
	ids, _ := o.waits.Delete(ticket)
	for _, id := range ids {
		a, _ := o.arrived.Get(id)
		if a.calls--; a.calls > 0 {
			o.setArrival(id, a)
			continue
		}
		o.arrived.Delete(id)
		o.bytes -= partySize(id, a.value)
		if gone = append(gone, id); a.needed {
			o.gaveUp.Insert(id)
		}
	}
	if !p.isOpen() {
		p.close(now)
	}
	return gone
}
