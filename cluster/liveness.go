package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// maxRulings bounds those of one entry; the rest follow in the next.
const maxRulings = 4096

// liveness decides, for one term, which tasks are dead. It runs on the committer's goroutine and on
// its clock, so time passes for a task only while the leader serves.
//
// Nothing here is replicated but the rulings. A task that has been silent for a while is suspected in
// the log, with a deadline that later leaders inherit; a sign of life clears it.
type liveness struct {
	ctx   context.Context // ends with the term
	pool  taskPool
	wake  wakeup
	room  *semaphore.Weighted // for heartbeats that are not yet reviewed
	joins *semaphore.Weighted

	mu    sync.Mutex
	inbox []func() // news from other goroutines

	now      time.Duration
	wards    map[fsm.TaskKey]*ward
	byNumber map[uint64]*ward
	byGossip map[string][]*ward
	numbered uint64
	timers   ordered.Timers[uint64]
	rulings  []*statepb.Ruling

	held map[*Session]map[uint64]*heartbeat
	// unsure heartbeats name unknown tasks. Only an entry proves that no later leader knows them.
	unsure []*heartbeat

	verdictDelay time.Duration // the pool's, as of this review
	sweepWanted  bool
	nextSweep    time.Duration
}

func newLiveness(ctx context.Context, pool taskPool, wake wakeup) *liveness {
	return &liveness{
		ctx: ctx, pool: pool, wake: wake,
		room: semaphore.NewWeighted(maxQueuedBytes), joins: semaphore.NewWeighted(maxPoolJoins),
		wards: map[fsm.TaskKey]*ward{}, byNumber: map[uint64]*ward{}, byGossip: map[string][]*ward{},
		held: map[*Session]map[uint64]*heartbeat{},
	}
}

// inherit suspects every task at once. Any wait would let a series of short terms keep a dead one for ever.
func (l *liveness) inherit(now time.Duration, tasks []fsm.LiveTask) {
	l.now = now
	for _, task := range tasks {
		w := l.add(task)
		if faulthook.Planted(faulthook.ElectionEvicts) {
			w.heard -= w.Timeout
		}
		l.suspect(w)
		l.schedule(w)
	}
}

// post runs news at the next review. It never blocks.
func (l *liveness) post(news func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.inbox = append(l.inbox, news)
		l.wake.signal()
	}
}

// review takes in the news and then acts on what is due. It returns now if there is something to log,
// and otherwise when to review again.
func (l *liveness) review(now time.Duration) time.Duration {
	l.mu.Lock()
	inbox := l.inbox
	l.inbox = nil
	l.mu.Unlock()
	l.now = now
	if len(l.byGossip) > 0 {
		l.verdictDelay = l.pool.VerdictDelay()
	}
	for _, news := range inbox {
		news()
	}
	l.sweep()
	for number := range l.timers.Due(now) {
		w := l.byNumber[number]
		w.due = ordered.Never
		l.attend(w)
		l.schedule(w)
	}
	if len(l.rulings)+len(l.unsure) > 0 {
		return now
	}
	return l.timers.Next()
}

func (l *liveness) takeRulings() []*statepb.Ruling {
	count := min(len(l.rulings), maxRulings)
	taken := l.rulings[:count]
	if l.rulings = l.rulings[count:]; len(l.rulings) == 0 {
		l.rulings = nil
	}
	return taken
}

// committed learns of the tasks that came and went with an entry, which was proposed after the last review.
func (l *liveness) committed(changes []fsm.TaskChange) {
	for _, change := range changes {
		switch w := l.wards[change.TaskKey]; {
		case change.Live && w == nil:
			l.schedule(l.add(change.LiveTask))
		case !change.Live && w != nil:
			l.remove(w)
		}
	}
	for _, h := range l.unsure {
		l.answer(h)
	}
	l.unsure = nil
}

func (l *liveness) add(task fsm.LiveTask) *ward {
	l.numbered++
	w := &ward{LiveTask: task, number: l.numbered, heard: l.now, due: ordered.Never, nextCheck: ordered.Never}
	l.wards[task.TaskKey], l.byNumber[w.number] = w, w
	if task.GossipAddress != "" {
		w.nextCheck = l.now
		l.byGossip[task.GossipName] = append(l.byGossip[task.GossipName], w)
	}
	return w
}

func (l *liveness) remove(w *ward) {
	delete(l.wards, w.TaskKey)
	l.summon(w)
	delete(l.byNumber, w.number)
	l.forgetGossip(w)
	l.timers.Move(w.number, w.due, ordered.Never)
}
