package leader

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster/liveness"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// maxQueuedBytes bounds the requests that are accepted and not yet committed.
	maxQueuedBytes = 3 * wire.MaxStreamRequestBytes
	// Requests up to smallBytes have room of their own, so that they need not wait for bulk to get in.
	smallBytes          = 16 << 10
	maxQueuedSmallBytes = 8 << 20
	// entryBytes is the size at which an entry stops taking more requests.
	entryBytes  = 1 << 20
	maxInFlight = 3
	// longestFlight bounds a train of entries, during which log time stands still.
	longestFlight = 100 * time.Millisecond
)

// committer is the group commit of one term. It packs the requests that arrive during one commit
// into the next. It stops at its first failure, which ends every session, so
// what takes effect of a session's requests is always the first so many.
type committer struct {
	log     *replog.Proposer
	machine *fsm.Machine
	term    uint64
	ctx     context.Context // ends with the term
	wake    wait.Wakeup
	routes  *routes
	tasks   *liveness.Tracker
	callers *presence
	service *Service

	bulkRoom, smallRoom *semaphore.Weighted

	mu          sync.Mutex
	queue       []queued
	queuedBytes int64
	crowd       crowd

	// Only run uses these.
	clock  logClock
	seeded bool
}

type queued struct {
	session *Session
	request *pb.StreamRequest
	size    int64
}

func (q queued) writes() bool { return changesState(q.request) }

func newCommitter(ctx context.Context, service *Service, log *replog.Proposer, pool liveness.Pool) *committer {
	machine := service.Machine
	lastStamp, _ := machine.Time()
	callers := newPresence(lastStamp)
	c := &committer{
		log: log, machine: machine, term: log.Number, ctx: ctx, service: service,
		wake: wait.NewWakeup(), routes: newRoutes(machine, callers, service.Budget.Queued),
		bulkRoom: semaphore.NewWeighted(maxQueuedBytes), smallRoom: semaphore.NewWeighted(maxQueuedSmallBytes),
		callers: callers, clock: newLogClock(lastStamp),
	}
	c.tasks = liveness.NewTracker(ctx, pool, c.wake)
	c.tasks.Inherit(lastStamp, machine.LiveTasks())
	return c
}

func (c *committer) roomFor(size int64) *semaphore.Weighted {
	if size <= smallBytes {
		return c.smallRoom
	}
	return c.bulkRoom
}

func (c *committer) enqueue(q queued) {
	c.mu.Lock()
	c.queue, c.queuedBytes = append(c.queue, q), c.queuedBytes+q.size
	wake := c.crowd.arrived(len(q.request.Writes), c.queuedBytes)
	c.mu.Unlock()
	if wake {
		c.wake.Signal()
	}
}

func (c *committer) run() error {
	idle := time.NewTimer(0)
	defer idle.Stop()
	for c.ctx.Err() == nil {
		c.linger()
		now := c.clock.read()
		wait := min(clockReading, c.tasks.Review(now)-now)
		lastStamp, timer := c.machine.Time()
		if timer != ordered.Never {
			wait = min(wait, c.clock.tickDue(lastStamp, timer)-now)
		}
		silent := c.callers.review(now)
		if batch := c.nextBatch(); len(batch)+len(silent) > 0 || wait <= 0 {
			var err error
			if len(silent) > 0 || wait <= 0 || timer <= now || slices.ContainsFunc(batch, queued.writes) {
				err = c.commit(now, silent, batch)
			} else {
				err = c.read(now, batch)
			}
			if err != nil {
				return err
			}
			continue
		}
		idle.Reset(wait)
		select {
		case <-c.wake:
		case <-idle.C:
		case <-c.ctx.Done():
		}
	}
	return nil
}

func (c *committer) backlog() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queuedBytes
}

func (c *committer) nextBatch() []queued {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, size := 0, int64(0)
	for count < len(c.queue) && (count == 0 || size+c.queue[count].size <= entryBytes) {
		size += c.queue[count].size
		count++
	}
	batch := slices.Clone(c.queue[:count])
	clear(c.queue[:count])
	c.queue, c.queuedBytes = c.queue[count:], c.queuedBytes-size
	return batch
}

// read serves reads without an entry. All that was acknowledged has been applied here, unless another
// node has come to lead; and a round of heartbeats that begins after they arrived rules that out.
func (c *committer) read(now time.Duration, batch []queued) error {
	if err := c.log.Confirm(); err != nil {
		return err
	}
	c.releaseRoom(batch)
	c.routes.read(batch, now)
	return nil
}

func (c *committer) releaseRoom(batch []queued) {
	for _, q := range batch {
		c.roomFor(q.size).Release(q.size)
	}
}

// proposal is an entry on its way through Raft, with the requests that wait for it.
type proposal struct {
	batch, writers []queued
	future         raft.ApplyFuture
	started        time.Time
}

// commit logs a batch. While bulky requests keep coming it proposes more entries behind it, so that
// the leader's disk, the followers' and the state machine all work at once.
func (c *committer) commit(now time.Duration, silent []uint64, batch []queued) error {
	entry := &statepb.Entry{Term: c.term, Time: int64(now), Present: c.callers.present(now), Silent: silent, Rulings: c.tasks.TakeRulings()}
	if !c.seeded {
		entry.Seed, c.seeded = rand.Uint64(), true
	}
	first, err := c.propose(entry, batch)
	if err != nil {
		return err
	}
	var taskChanges []fsm.TaskChange
	for flight, started := []proposal{first}, time.Now(); len(flight) > 0; flight = flight[1:] {
		for len(flight) < maxInFlight && c.backlog() >= entryBytes/2 && time.Since(started) < longestFlight {
			next, err := c.propose(&statepb.Entry{}, c.nextBatch())
			if err != nil {
				return err
			}
			flight = append(flight, next)
		}
		result, err := c.land(flight[0])
		if err != nil {
			return err
		}
		taskChanges = append(taskChanges, result.Tasks...)
	}
	c.tasks.Committed(taskChanges)
	return nil
}

func (c *committer) propose(entry *statepb.Entry, batch []queued) (proposal, error) {
	p := proposal{batch: batch, started: time.Now()}
	level, _ := c.machine.Levels()
	for _, q := range batch {
		if r := q.request; changesState(r) {
			p.writers = append(p.writers, q)
			entry.Submissions = append(entry.Submissions, &statepb.Submission{
				Principal: q.session.principal, Caller: r.Caller, Register: r.Register,
				Writes: r.Writes, Confirm: r.Confirm, Unregister: r.Unregister,
				Sign: r.Sign, Plain: r.Plain && level > 1,
			})
		}
	}
	// Even without writes, an entry can make the state grow: a lease that runs out hands a node to the next in line.
	entry.MaxStateBytes = c.service.Budget.State
	data, err := fsm.Encode(level, entry)
	if err == nil {
		p.future = c.log.Apply(data)
	}
	return p, err
}

// land waits for an entry, and then answers its writes and serves its reads. Those are linearizable,
// because an entry proposed after they arrived has been applied here.
func (c *committer) land(p proposal) (*fsm.Result, error) {
	if err := p.future.Error(); err != nil {
		return nil, err
	}
	result, applied := p.future.Response().(*fsm.Result)
	if !applied {
		return nil, fmt.Errorf("the entry was not applied: %v", p.future.Response())
	}
	c.releaseRoom(p.batch)
	c.mu.Lock()
	c.crowd.answered(len(result.Answers), result.LargestRound)
	c.mu.Unlock()
	c.routes.deliver(p.writers, result, p.batch)
	for _, sign := range c.routes.ask(result.Asks) {
		c.enqueue(sign)
	}
	c.service.observe(p.started, result)
	return result, nil
}

func changesState(r *pb.StreamRequest) bool {
	return r.Register || r.Unregister || r.Sign != 0 || len(r.Writes)+len(r.Confirm) > 0
}
