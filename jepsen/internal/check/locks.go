package check

import (
	"maps"
	"slices"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// The kinds of op of the locks workload. Each name is a variable with a list of marks, to which a writer
// adds one by reading it and writing it back. So any two writers that overlap lose a mark.
const (
	Acquire   = "acquire"    // from a LockRequest to its token
	Mark      = "mark"       // from a LockUse
	Unlock    = "unlock"     // from a LockUse
	ReadMarks = "read marks" // to the marks of each name, once all else is over
)

// LockRequest asks for Names, and for those in Writes exclusively.
type LockRequest struct {
	Names  []string      `json:"names"`
	Writes []string      `json:"writes"`
	Lease  time.Duration `json:"lease"`
}

// LockUse is a call under the lock with a token, or under none.
type LockUse struct {
	Token uint64 `json:"token,omitempty"`
	// Mark is unique in the round, and is added to each of Names.
	Mark  int64    `json:"mark,omitempty"`
	Names []string `json:"names,omitempty"`
}

// Locks holds that locks exclude each other, whatever their holders believe.
var Locks = Check{
	Name: "locks", Unit: "grants",
	Promise: "Locks that conflict are never held at once, tokens rise, and no write passes a lock or outlives its own.",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("locks")) {
			l := lockRound{Verdict: v, grants: map[uint64]*grant{}, marks: map[int64]lockUse{}}
			l.read(ops)
			l.judgeGrants(h)
			for _, op := range ops {
				if op.Kind == ReadMarks && op.Outcome == history.OK {
					_, marks := decode[struct{}, map[string][]int64](v, op)
					l.judgeMarks(op.Object, marks)
				}
			}
		}
	},
}

type lockRound struct {
	*Verdict
	grants map[uint64]*grant
	marks  map[int64]lockUse
}

type grant struct {
	LockRequest
	op   history.Op
	uses []history.Op
}

type lockUse struct {
	LockUse
	op history.Op
}

func (l lockRound) read(ops []history.Op) {
	for _, op := range ops {
		switch {
		case op.Kind == Acquire && op.Outcome == history.OK:
			request, token := decode[LockRequest, uint64](l.Verdict, op)
			if l.Examined++; l.grants[token] != nil {
				l.violate("a token was granted twice: %v, and %v", l.grants[token].op, op)
			}
			l.grants[token] = &grant{LockRequest: request, op: op}
		case op.Kind == Mark, op.Kind == Unlock:
			use, _ := decode[LockUse, struct{}](l.Verdict, op)
			if g := l.grants[use.Token]; g != nil {
				g.uses = append(g.uses, op)
			}
			if op.Kind == Mark {
				l.marks[use.Mark] = lockUse{use, op}
			}
		}
	}
}

func (g *grant) conflicts(other *grant) bool {
	return slices.ContainsFunc(g.Names, func(name string) bool {
		return slices.Contains(other.Names, name) && (slices.Contains(g.Writes, name) || slices.Contains(other.Writes, name))
	})
}

func (l lockRound) judgeGrants(h *history.History) {
	tokens, faults := slices.Sorted(maps.Keys(l.grants)), h.From(history.Faults)
	for i, token := range tokens {
		earlier := l.grants[token]
		heldUntil := earlier.surelyHeldUntil(faults)
		for _, token := range tokens[i+1:] {
			switch later := l.grants[token]; {
			case later.op.Return < earlier.op.Call:
				l.violate("a token fell: %v, and then %v", later.op, earlier.op)
			case !earlier.conflicts(later):
			case later.op.Return < heldUntil:
				l.violate("two locks were held at once: %v, and %v", earlier.op, later.op)
			default:
				for _, use := range earlier.uses {
					if use.Outcome == history.OK && use.Call > later.op.Return {
						l.violate("a lock was used after it was replaced: %v, after %v", use, later.op)
					}
				}
			}
		}
	}
}

// surelyHeldUntil is when the lock's lease can have run out, or its release can have arrived.
func (g *grant) surelyHeldUntil(faults []history.Op) time.Duration {
	until := g.op.Call + g.Lease
	// Log time may gain a little at a jump of the clock, which is as much as these leases are long.
	if slices.ContainsFunc(faults, func(f history.Op) bool {
		return f.Kind == "clock-jump" && f.Call < until && f.Return+time.Second > g.op.Call
	}) {
		return 0
	}
	for _, use := range g.uses {
		if use.Kind == Unlock {
			until = min(until, use.Call)
		}
	}
	return until
}

func (l lockRound) judgeMarks(object string, final map[string][]int64) {
	for _, name := range slices.Sorted(maps.Keys(final)) {
		var highest uint64
		for i, mark := range final[name] {
			use := l.marks[mark]
			switch {
			case !slices.Contains(use.Names, name) || slices.Index(final[name], mark) < i:
				l.violate("%s/%s has the mark %d more often than it was made", object, name, mark)
			case use.op.Outcome != history.OK && use.op.Outcome != history.Unknown:
				l.violate("%s/%s has the mark of a write that was refused: %v", object, name, use.op)
			case use.Token != 0 && use.Token < highest:
				l.violate("%s/%s was written under token %d, and then by %v", object, name, highest, use.op)
			}
			highest = max(highest, use.Token)
		}
	}
	for _, mark := range slices.Sorted(maps.Keys(l.marks)) {
		for _, name := range l.marks[mark].Names {
			if use := l.marks[mark]; use.op.Outcome == history.OK && !slices.Contains(final[name], mark) {
				l.violate("%s/%s has lost a write: %v", object, name, use.op)
			}
		}
	}
}
