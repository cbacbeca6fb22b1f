package barrier

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
)

const maxStages = 64

// Stage is the components that some workers read and write.
type Stage struct{ Reads, Writes Set }

// claimable also holds for a key with some of what the stage writes, which a lost claim may have left.
func (s Stage) claimable(of state) bool {
	return of.has.covers(s.Reads) && !of.has.covers(s.Writes) && of.claimed&s.Writes == 0
}

// Claim asks for keys to work on. ClaimKeysRequest in the gRPC API describes the fields.
type Claim struct {
	Stage
	Count int64
	Lease time.Duration
}

// knownStage is one that has been claimed from.
type knownStage struct {
	Stage
	line          btree.Map[uint64, Claim]
	claimed, done int64
}

func copyStages(stages []*knownStage) (copies []*knownStage) {
	for _, s := range stages {
		copies = append(copies, &knownStage{s.Stage, *s.line.Copy(), s.claimed, s.done})
	}
	return copies
}

// stage returns nil for one that is not known.
func (b *staged) stage(s Stage) *knownStage {
	if i := slices.IndexFunc(b.stages, func(known *knownStage) bool { return known.Stage == s }); i >= 0 {
		return b.stages[i]
	}
	return nil
}

// Claim puts a claim in its stage's line, where an Outcome ends it.
func (b *staged) Claim(ticket uint64, c Claim) error {
	switch {
	case c.Count < 1:
		return fault.Invalid.Errorf("a claim is for at least 1 key, not %d", c.Count)
	case c.Writes == 0:
		return fault.Invalid.Errorf("a claim must name a component to write")
	case c.Reads&c.Writes != 0:
		return fault.Invalid.Errorf("a claim cannot both read and write component %s", b.Labels(c.Reads & c.Writes)[0])
	}
	if b.stage(c.Stage) == nil {
		if len(b.stages) == maxStages {
			unused := slices.IndexFunc(b.stages, func(s *knownStage) bool { return s.line.Len() == 0 && s.claimed == 0 })
			if unused < 0 {
				return fault.Limit.Errorf("barrier %q is at its limit of %d stages at work", b.Name, maxStages)
			}
			b.stages = slices.Delete(b.stages, unused, unused+1)
		}
		b.stages = append(b.stages, &knownStage{Stage: c.Stage})
		b.incomplete.indexStates()
	}
	b.stage(c.Stage).line.Set(ticket, c)
	return nil
}

// serveClaim ends the claim at the head of some line if it can, and reports whether it did.
func (b *Barrier) serveClaim(now time.Duration, gate consume.Gate) bool {
	for _, s := range b.stages {
		switch ticket, c, found := s.line.Min(); {
		case !found:
		case b.closed && b.incomplete.byState.lacking(s.Writes) == 0:
			s.line.Delete(ticket)
			b.outcomes = append(b.outcomes, Outcome{Ticket: ticket, Err: fault.Drained.Errorf(
				"barrier %q is closed, and no key lacks %s", b.Name, strings.Join(b.Labels(s.Writes), " or "))})
			return true
		case b.incomplete.byState.count(s.claimable) > 0 && gate.Open(ticket):
			s.line.Delete(ticket)
			b.outcomes = append(b.outcomes, b.grant(now, ticket, c, gate.Limit(ticket)))
			return true
		}
	}
	return false
}

func (b *staged) grant(now time.Duration, ticket uint64, c Claim, limit consume.Limit) Outcome {
	framing, _ := b.replyCost()
	var granted []*Run
	size, left := b.framingOf(c.Reads), min(c.Count, wire.MaxKeys) // so that one insert can settle them
	for left > 0 {
		r := b.incomplete.byState.oldest(c.claimable)
		if r == nil || b.lastChance(r) && granted != nil {
			break
		} else if b.lastChance(r) {
			left = 1
		}
		count := 0
		for ; count < r.len() && int64(count) < left; count++ {
			if size += framing + b.encodedSize(r, count, c.Reads); size > replyRoom || !limit.Allows(size) {
				left = 0
				break
			}
		}
		if count > 0 {
			part := b.incomplete.cut(r, 0, count).edited(func(r *Run) { r.claimed |= c.Writes })
			b.incomplete.put(part)
			granted, left = append(granted, part), left-int64(count)
		}
	}
	if granted == nil {
		return Outcome{Ticket: ticket, Err: limit.Check(size)}
	}
	b.claims.open(ticket, claim{Stage: c.Stage, end: now + c.Lease}, granted)
	b.stage(c.Stage).claimed += countTuples(granted)
	return Outcome{Ticket: ticket, Taken: granted, Leased: true, Stage: c.Stage}
}

// dueClaims returns those that the keys at hand are sure to serve.
func (b *staged) dueClaims() (tickets []uint64) {
	for _, s := range b.stages {
		if s.line.Len() == 0 {
			continue
		}
		left, asked := b.incomplete.byState.count(s.claimable), 0
		for ticket, c := range s.line.Scan {
			if asked++; left <= 0 || asked > consume.Window {
				break
			}
			tickets, left = append(tickets, ticket), left-c.Count
		}
	}
	return tickets
}

// StageStats are the sizes at a stage. The Stage message of the gRPC API describes them.
type StageStats struct {
	Stage
	Waiting, Claimed, Done, IdleWorkers int64
	Bottleneck                          bool
}

// Stages returns the known ones, and then one for each named component that keys lack and none of them writes.
func (b *staged) Stages() (all []StageStats) {
	var written Set
	for _, s := range b.stages {
		all = append(all, StageStats{s.Stage, b.incomplete.byState.count(s.claimable), s.claimed, s.done, int64(s.line.Len()), false})
		written |= s.Writes
	}
	for component := range b.Names {
		if lacking := b.incomplete.byState.lacking(only(component)); lacking > 0 && !written.covers(only(component)) {
			all = append(all, StageStats{Stage: Stage{Writes: only(component)}, Waiting: lacking})
		}
	}
	var slowest *StageStats
	for i, s := range all {
		if s.Waiting > 0 && s.IdleWorkers == 0 && (slowest == nil || s.Waiting > slowest.Waiting) {
			slowest = &all[i]
		}
	}
	if slowest != nil {
		slowest.Bottleneck = true
	}
	return all
}
