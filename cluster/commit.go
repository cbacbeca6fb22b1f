package cluster

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/ordered"
	"github.com/dfnode/dfnode/internal/statepb"
	"github.com/dfnode/dfnode/internal/wire"
)

const (
	// maxQueuedBytes bounds the requests that are accepted and not yet committed.
	maxQueuedBytes = 3 * wire.MaxStreamRequestBytes
	// presenceInterval is how often the callers that only ping are written to the log.
	presenceInterval = 500 * time.Millisecond
)

// committer is the group commit of one term. It keeps one entry in flight, and packs the requests
// that arrive meanwhile into the next. It stops at its first failure, which ends every session, so
// what takes effect of a session's requests is always the first so many.
type committer struct {
	raft    *raft.Raft
	machine *fsm.Machine
	term    uint64
	ctx     context.Context // ends with the term
	room    *semaphore.Weighted
	wake    wakeup
	routes  *routes
	tasks   *liveness

	mu    sync.Mutex
	queue []queued
	heard map[uint64]struct{} // callers whose presence is not yet logged

	// Only run uses these.
	clock        logClock
	lastPresence time.Duration
	seeded       bool
}

type queued struct {
	session *Session
	request *pb.StreamRequest
	size    int64
}

func newCommitter(ctx context.Context, r *raft.Raft, machine *fsm.Machine, pool taskPool, term uint64) *committer {
	lastStamp, _ := machine.Time()
	c := &committer{
		raft: r, machine: machine, term: term, ctx: ctx,
		room: semaphore.NewWeighted(maxQueuedBytes), wake: newWakeup(), routes: newRoutes(machine),
		heard: map[uint64]struct{}{}, clock: newLogClock(lastStamp),
	}
	c.tasks = newLiveness(ctx, pool, c.wake)
	c.tasks.inherit(lastStamp, machine.LiveTasks())
	return c
}

func (c *committer) enqueue(q queued) {
	c.mu.Lock()
	c.queue = append(c.queue, q)
	c.mu.Unlock()
	c.wake.signal()
}

func (c *committer) hear(caller uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard[caller] = struct{}{}
}

func (c *committer) run() error {
	idle := time.NewTimer(0)
	defer idle.Stop()
	for c.ctx.Err() == nil {
		now := c.clock.read()
		wait := min(clockReading, c.tasks.review(now)-now)
		if lastStamp, timer := c.machine.Time(); timer != ordered.Never {
			wait = min(wait, c.clock.tickDue(lastStamp, timer)-now)
		}
		if batch := c.nextBatch(); len(batch) > 0 || wait <= 0 {
			if err := c.commit(now, batch); err != nil {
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

func (c *committer) nextBatch() []queued {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, size := 0, int64(0)
	for count < len(c.queue) && (count == 0 || size+c.queue[count].size <= wire.BatchBytes) {
		size += c.queue[count].size
		count++
	}
	batch := slices.Clone(c.queue[:count])
	clear(c.queue[:count])
	c.queue = c.queue[count:]
	return batch
}

// commit logs a batch's writes and then serves its reads, which are linearizable because an entry
// proposed after they arrived has been applied here.
func (c *committer) commit(now time.Duration, batch []queued) error {
	entry := &statepb.Entry{Term: c.term, Time: int64(now), Present: c.present(now), Rulings: c.tasks.takeRulings()}
	if !c.seeded {
		entry.Seed, c.seeded = rand.Uint64(), true
	}
	var writers []queued
	var size int64
	for _, q := range batch {
		size += q.size
		if r := q.request; changesState(r) {
			writers = append(writers, q)
			entry.Submissions = append(entry.Submissions, &statepb.Submission{
				Principal: q.session.principal, Caller: r.Caller, Register: r.Register,
				Writes: r.Writes, Confirm: r.Confirm, Unregister: r.Unregister,
			})
		}
	}
	result, err := c.apply(entry)
	if err != nil {
		return err
	}
	c.room.Release(size)
	c.routes.deliver(writers, result, batch)
	c.tasks.committed(result.Tasks)
	return nil
}

func changesState(r *pb.StreamRequest) bool {
	return r.Register || r.Unregister || len(r.Writes)+len(r.Confirm) > 0
}

func (c *committer) present(now time.Duration) []uint64 {
	if now-c.lastPresence < presenceInterval {
		return nil
	}
	c.lastPresence = now
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.heard)
	return slices.Collect(maps.Keys(c.heard))
}

func (c *committer) apply(entry *statepb.Entry) (*fsm.Result, error) {
	data, err := fsm.Encode(entry)
	if err != nil {
		return nil, err
	}
	future := c.raft.Apply(data, 0)
	if err := future.Error(); err != nil {
		return nil, err
	}
	result, applied := future.Response().(*fsm.Result)
	if !applied {
		return nil, fmt.Errorf("the entry was not applied: %v", future.Response())
	}
	return result, nil
}
