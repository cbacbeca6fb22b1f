package barrier

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/state/ordered"
)

// takeLine holds the takes that wait, by ticket.
type takeLine struct {
	takes    btree.Map[uint64, waitingTake]
	ripening ordered.Timers[uint64]
	// overdue holds the ripe takes that accept nothing. They stay only while the gate holds up the line.
	overdue btree.Set[uint64]
	// sharers holds the takes of shares by round, and answerable those whose round is decided. That is empty
	// once Advance returns.
	sharers    ordered.Pairs[int64, uint64]
	answerable btree.Set[uint64]
}

func (l *takeLine) copy() takeLine {
	return takeLine{*l.takes.Copy(), l.ripening.Copy(), *l.overdue.Copy(), l.sharers.Copy(), *l.answerable.Copy()}
}

// ripen marks the takes whose longest wait is over.
func (l *takeLine) ripen(now time.Duration) {
	for ticket := range l.ripening.Due(now) {
		t, _ := l.takes.Get(ticket)
		t.ripe, t.ripeAt = true, ordered.Never
		l.parkTake(ticket, t)
	}
}

func (l *takeLine) parkTake(ticket uint64, t waitingTake) {
	l.takes.Set(ticket, t)
	l.ripening.Move(ticket, ordered.Never, t.ripeAt)
	if t.ripe && !t.Follow {
		l.overdue.Insert(ticket)
	}
	if t.Share.Shares > 0 {
		l.sharers.Add(t.Share.Round, ticket)
	}
}

func (l *takeLine) unparkTake(ticket uint64) {
	t, _ := l.takes.Delete(ticket)
	l.ripening.Move(ticket, t.ripeAt, ordered.Never)
	l.overdue.Delete(ticket)
	l.sharers.Remove(t.Share.Round, ticket)
}

// insertLine holds the inserts that wait for room, by ticket.
type insertLine struct {
	inserts     btree.Map[uint64, *Insert]
	insertBytes int64
	awaitedKeys ordered.Pairs[string, uint64] // their keys
	// recheck holds those whose keys may no longer all be new. It is empty once Advance returns.
	recheck btree.Set[uint64]
}

func (l *insertLine) copy() insertLine {
	return insertLine{*l.inserts.Copy(), l.insertBytes, l.awaitedKeys.Copy(), l.recheck}
}

func (l *insertLine) parkInsert(ticket uint64, in *Insert) {
	l.inserts.Set(ticket, in)
	l.insertBytes += in.bytes()
	for _, key := range in.Keys {
		l.awaitedKeys.Add(key, ticket)
	}
}

func (l *insertLine) unparkInsert(ticket uint64) {
	if in, waiting := l.inserts.Delete(ticket); waiting {
		l.insertBytes -= in.bytes()
		for _, key := range in.Keys {
			l.awaitedKeys.Remove(key, ticket)
		}
	}
}

// recheckInsertsOf notes that keys have stopped being new to the inserts that wait with them.
func (l *insertLine) recheckInsertsOf(keys []string) {
	for i := 0; i < len(keys) && l.inserts.Len() > 0; i++ {
		for _, ticket := range l.awaitedKeys.With(keys[i]) {
			l.recheck.Insert(ticket)
		}
	}
}
