package syncpoint

import (
	"cmp"

	"github.com/tidwall/btree"
)

// openRound is empty while nobody waits. Its parties are any so many, those among a list, or else the
// members of a generation.
type openRound struct {
	number  uint64
	parties int64
	among   []string // sorted

	arrived btree.Map[string, arrival]
	waits   btree.Map[uint64, []string] // the IDs of each ticket
	// Where the parties have names, each that is needed and not there is in one of these.
	missing, gaveUp btree.Set[string]
	bytes           int64
}

type arrival struct {
	value []byte
	calls int
	// needed says that the round would miss it.
	needed bool
}

func (o *openRound) setAmong(ids []string) {
	o.among = ids
	for _, id := range ids {
		o.bytes += partySize(id, nil)
	}
}

func (o *openRound) setArrival(id string, a arrival) {
	if old, found := o.arrived.Set(id, a); found {
		o.bytes -= partySize(id, old.value)
	}
	o.bytes += partySize(id, a.value)
}

// excuse stops the round from missing a party, and reports whether it did miss it.
func (o *openRound) excuse(id string) bool {
	before := o.absent()
	o.missing.Delete(id)
	o.gaveUp.Delete(id)
	return o.absent() < before
}

func (o *openRound) absent() int { return o.missing.Len() + o.gaveUp.Len() }

func (o *openRound) size() int64 { return cmp.Or(o.parties, int64(o.arrived.Len()+o.absent())) }

func (o *openRound) forEveryMember() bool { return o.parties == 0 && len(o.among) == 0 }

func (o *openRound) stopWaitingFor(id string) {
	o.excuse(id)
	if a, found := o.arrived.Get(id); found {
		a.needed = false
		o.setArrival(id, a)
	}
}

// expect sets whom a round that has just opened waits for.
func (o *openRound) expect(parties Parties) {
	for _, id := range o.among {
		if parties.Done(id) {
			o.stopWaitingFor(id)
		}
	}
	if !o.forEveryMember() {
		return
	}
	o.missing = parties.Working()
	for _, id := range o.arrived.Keys() {
		a, _ := o.arrived.Get(id)
		a.needed = o.excuse(id)
		o.setArrival(id, a)
	}
}
