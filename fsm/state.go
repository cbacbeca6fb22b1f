package fsm

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// State is all that is replicated. The trees copy their nodes on write, and with a node its callers
// or slots, so those may be changed only through GetMut.
type State struct {
	table *Table // the same at every replica, and not saved

	index  uint64
	Now    time.Duration
	limits limits
	bytes  int64 // of objects and open calls

	lastCaller, lastTicket, lastRevision, lastGeneration uint64

	levelRaises    uint32 // above format level 1
	restoredInTerm uint64 // the stamps of that term belong to the state before
	upload         upload

	callers      btree.Map[uint64, *caller]
	callerTimers ordered.Timers[uint64]
	unadmitted   btree.Set[uint64] // callers that registered past max_callers

	waits      btree.Map[uint64, wait] // by ticket
	waitTimers ordered.Timers[uint64]
	waitsOn    ordered.Pairs[string, uint64]
	dueOn      ordered.Pairs[string, uint64] // by object, the waits that are due
	askedOf    ordered.Pairs[uint64, uint64] // by caller, those of them that lack a sign

	objects      btree.Map[string, *slot]
	objectTimers ordered.Timers[string]
	owned        ordered.Pairs[string, string]
	sharers      btree.Map[uint64, int64] // how many objects hold each shared part

	idleObjects, runningJobs int64
}

func (s *State) copy() *State {
	c := *s
	c.callers, c.callerTimers = *s.callers.Copy(), s.callerTimers.Copy()
	c.waits, c.waitTimers, c.waitsOn = *s.waits.Copy(), s.waitTimers.Copy(), s.waitsOn.Copy()
	c.unadmitted, c.dueOn, c.askedOf = *s.unadmitted.Copy(), s.dueOn.Copy(), s.askedOf.Copy()
	c.objects, c.objectTimers, c.owned = *s.objects.Copy(), s.objectTimers.Copy(), s.owned.Copy()
	c.sharers = *s.sharers.Copy()
	return &c
}

// Tx is the state while an entry is applied to it.
type Tx struct {
	*State
	result *Result
	// affordable is the entry's own bound on the bytes of the state.
	affordable int64
	// touched holds the keys of the objects that have changed and not yet advanced.
	touched []string
	// notCovered is set once a write has used what the level does not have.
	notCovered *NotCovered
	call       runningCall

	tally         *tally
	earlierTicket uint64 // the last that an earlier entry issued
}

// runningCall describes the write that is being applied.
type runningCall struct {
	caller uint64
	// plain says that it is a plain gRPC caller's.
	plain bool
	// job is the running job that it is for, if any.
	job *slot
	// arriving is its ticket, once it has parked.
	arriving uint64
}

// apply counts the entry's callers as present before time moves on, so that none is found absent by
// the very entry that it sent.
func (t *Tx) apply(term uint64, entry *statepb.Entry) {
	t.affordable = entry.MaxStateBytes
	if t.lastCaller == 0 {
		t.lastCaller = entry.Seed >> 2
	}
	if entry.Term == term && term > t.restoredInTerm {
		t.Now = max(t.Now, time.Duration(entry.Time))
		t.rule(entry.Rulings)
		for _, id := range entry.Silent {
			t.passOver(id)
		}
	}
	for _, id := range entry.Present {
		t.markPresent(id)
	}
	for _, submission := range entry.Submissions {
		if c := t.submitter(submission); c != nil {
			c.lastSeen = t.Now
		}
	}
	t.fireTimers()
	t.result.Receipts = make([]Receipt, len(entry.Submissions))
	t.result.Answers = slices.Grow(t.result.Answers, len(entry.Submissions))
	for i, submission := range entry.Submissions {
		t.result.Receipts[i] = t.submit(submission)
	}
}

// fireTimers removes the absent callers' waits first, so that nothing is handed to them, and times
// waits out last, so that what else falls due can still satisfy them.
func (t *Tx) fireTimers() {
	for id := range t.callerTimers.Due(t.Now) {
		t.fireCallerTimer(id)
	}
	for key := range t.objectTimers.Due(t.Now) {
		s, _ := t.objects.GetMut(key)
		s.deadline = ordered.Never
		t.touch(key)
	}
	t.Settle()
	for ticket := range t.waitTimers.Due(t.Now) {
		t.timeOut(ticket)
		t.Settle()
	}
}
