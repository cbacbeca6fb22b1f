// Package liveness decides, at the leader, which tasks are dead. Heartbeats, gossip and direct checks are
// evidence; only its rulings, once logged, change a roster.
package liveness

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// maxRulings bounds those of one entry; the rest follow in the next.
	maxRulings = 4096
	// maxHeartbeatBytes bounds the heartbeats that are not yet reviewed, each with heartbeatOverhead added.
	maxHeartbeatBytes = 3 * wire.MaxStreamRequestBytes
	heartbeatOverhead = 128
)

// Tracker decides, for one term, which tasks are dead. It runs on the committer's goroutine and on
// its clock, so time passes for a task only while the leader serves.
//
// Nothing here is replicated but the rulings. A task that has been silent for a while is suspected in
// the log, with a deadline that later leaders inherit; a sign of life clears it.
type Tracker struct {
	ctx   context.Context // ends with the term
	pool  Pool
	wake  wait.Wakeup
	room  *semaphore.Weighted // for heartbeats that are not yet reviewed
	joins *semaphore.Weighted

	mu    sync.Mutex
	inbox []func() // news from other goroutines

	now      time.Duration
	tasks    map[fsm.TaskKey]*tracked
	byNumber map[uint64]*tracked
	byGossip map[string][]*tracked
	numbered uint64
	timers   ordered.Timers[uint64]
	rulings  []*statepb.Ruling

	held map[*Stream]map[uint64]*heartbeat
	// unsure heartbeats name unknown tasks. Only an entry proves that no later leader knows them.
	unsure []*heartbeat

	verdictDelay time.Duration // the pool's, as of this review
	sweepWanted  bool
	nextSweep    time.Duration
}

// NewTracker returns one that lasts as long as ctx, and signals wake when it has news to review.
func NewTracker(ctx context.Context, pool Pool, wake wait.Wakeup) *Tracker {
	return &Tracker{
		ctx: ctx, pool: pool, wake: wake,
		room: semaphore.NewWeighted(maxHeartbeatBytes), joins: semaphore.NewWeighted(maxPoolJoins),
		tasks: map[fsm.TaskKey]*tracked{}, byNumber: map[uint64]*tracked{}, byGossip: map[string][]*tracked{},
		held: map[*Stream]map[uint64]*heartbeat{},
	}
}

// Inherit suspects every task at once. Any wait would let a series of short terms keep a dead one for ever.
func (l *Tracker) Inherit(now time.Duration, tasks []fsm.LiveTask) {
	l.now = now
	for _, task := range tasks {
		t := l.add(task)
		if faulthook.Planted(faulthook.ElectionEvicts) {
			t.heard -= t.Timeout
		}
		l.suspect(t)
		l.schedule(t)
	}
}

// post runs news at the next review. It never blocks.
func (l *Tracker) post(news func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.inbox = append(l.inbox, news)
		l.wake.Signal()
	}
}

// Review takes in the news and then acts on what is due. It returns now if there is something to log,
// and otherwise when to review again.
func (l *Tracker) Review(now time.Duration) time.Duration {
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
		t := l.byNumber[number]
		t.due = ordered.Never
		l.runDue(t)
		l.schedule(t)
	}
	if len(l.rulings)+len(l.unsure) > 0 {
		return now
	}
	return l.timers.Next()
}

// TakeRulings returns those for the next entry.
func (l *Tracker) TakeRulings() []*statepb.Ruling {
	count := min(len(l.rulings), maxRulings)
	taken := l.rulings[:count]
	if l.rulings = l.rulings[count:]; len(l.rulings) == 0 {
		l.rulings = nil
	}
	return taken
}

// Committed learns of the tasks that came and went with an entry, which was proposed after the last review.
func (l *Tracker) Committed(changes []fsm.TaskChange) {
	for _, change := range changes {
		switch t := l.tasks[change.TaskKey]; {
		case change.Live && t == nil:
			l.schedule(l.add(change.LiveTask))
		case !change.Live && t != nil:
			l.remove(t)
		}
	}
	for _, h := range l.unsure {
		l.answer(h)
	}
	l.unsure = nil
}

func (l *Tracker) add(task fsm.LiveTask) *tracked {
	l.numbered++
	t := &tracked{LiveTask: task, number: l.numbered, heard: l.now, due: ordered.Never, nextCheck: ordered.Never}
	l.tasks[task.TaskKey], l.byNumber[t.number] = t, t
	if task.GossipAddress != "" {
		t.nextCheck = l.now
		l.byGossip[task.GossipName] = append(l.byGossip[task.GossipName], t)
	}
	return t
}

func (l *Tracker) remove(t *tracked) {
	delete(l.tasks, t.TaskKey)
	l.requestHeartbeat(t)
	delete(l.byNumber, t.number)
	l.forgetGossip(t)
	l.timers.Move(t.number, t.due, ordered.Never)
}
