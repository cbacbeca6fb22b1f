package fsm

import (
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// A limit must stop whoever adds new work, and not those who finish what has begun. So past each limit
// lies a reserve, which only the latter may use.

// priority is how many parts of the reserve of bytes a write may use.
type priority int64

const (
	newWork priority = iota
	addsToKeys
	completesTuples
	ofRunningJob
	// reserveParts has one more, which running jobs share equally, so that none can starve the rest.
	reserveParts
)

const (
	// leastJobShares is what running jobs share however low the limit.
	leastJobShares = 1 << 20
	// leastReserve is that of objects, callers and waits.
	leastReserve = 1024
)

// reservePart is a sixteenth of the limit. Under a low one it is more, so that a large insert can still complete its tuples.
func reservePart(limit int64) int64 { return max(limit/16, min(limit/4, wire.MaxRequestBytes/2)) }

// WithReserve returns how many bytes a state may hold under a limit.
func WithReserve(limit int64) int64 { return limit + int64(reserveParts)*reservePart(limit) }

func countReserve(limit int64) int64 { return max(limit/8, leastReserve) }

func overLimit(name string, limit int64) error {
	return fault.Limit.Errorf("the cluster has reached its %s limit of %d", name, limit)
}

// roomFor fails if the running write may not add so many bytes to the state.
func (t *tx) roomFor(bytes int64) error {
	job := t.call.job
	if job == nil {
		return t.roomAt(newWork, bytes)
	}
	err := t.roomAt(ofRunningJob, bytes)
	if err != nil && job.size+bytes <= max(reservePart(t.stateLimit()), leastJobShares)/max(t.runningJobs, 1) {
		return nil
	}
	return err
}

func (t *tx) stateLimit() int64 {
	if t.affordable > 0 {
		return min(t.affordable, t.limits.stateBytes)
	}
	return t.limits.stateBytes
}

func (t *tx) roomAt(p priority, bytes int64) error {
	over := func(limit int64) bool { return t.bytes+bytes-int64(p)*reservePart(limit) > limit }
	switch {
	case over(t.limits.stateBytes):
		return overLimit("max_state_bytes", t.limits.stateBytes)
	case t.affordable > 0 && over(t.affordable):
		return fault.Limit.Errorf("the state has reached %d bytes, all that the leader's memory allows (a quarter of --max-memory)", t.affordable)
	}
	return nil
}

// roomIn admits a barrier's inserts. Its own changes are not in the state's bytes until it has settled.
func (t *tx) roomIn(b *barrier.Barrier) barrier.Room {
	if !t.follows(reserves) {
		return barrier.Unlimited
	}
	return func(g barrier.Growth) error {
		p := newWork
		if g.Completes {
			p = completesTuples
		} else if g.AddsToKeys {
			p = addsToKeys
		}
		held, _ := t.objects.Get(barriers.key(b.Name))
		return t.roomAt(p, g.Bytes+b.Size()-held.size)
	}
}

// checkCount fails if the running write may not bring a count up to so many.
func (t *tx) checkCount(name string, count, limit int64) error {
	if count > limit && (t.call.job == nil || count-limit > countReserve(limit)) {
		return overLimit(name, limit)
	}
	return nil
}

func (t *tx) roomForObjects(more int64) error {
	return t.checkCount("max_objects", t.countedObjects()+more, t.limits.objects)
}

func (s *state) countedObjects() int64 {
	if !s.follows(reserves) {
		return int64(s.objects.Len())
	}
	return int64(s.objects.Len()) - s.idleObjects
}

// standing is how an object counts against the limits, besides its bytes.
type standing uint8

const (
	ordinary standing = iota
	// idle objects only remember the past, and do not count as objects.
	idle
	// running is a job that may use the reserves.
	running
)

func standingOf(o object) standing {
	if special, is := o.(interface{ standing() standing }); is {
		return special.standing()
	}
	return ordinary
}

// countAs counts an object in, or with a sign of -1 takes it out.
func (s *state) countAs(kind standing, sign int64) {
	switch kind {
	case idle:
		s.idleObjects += sign
	case running:
		s.runningJobs += sign
	}
}

// runningJobOf returns the running job that a request is for, if any. A job named JOB/NAME, such as that
// of a generation's JAX processes, is a part of JOB until it runs itself.
func (t *tx) runningJobOf(request any) *slot {
	var name string
	switch r := request.(type) {
	case interface{ GetStore() *pb.StoreID }:
		name = r.GetStore().GetJob()
	case interface{ GetPoint() *pb.SyncPointID }:
		name = r.GetPoint().GetJob()
	case interface{ GetTask() *pb.TaskID }:
		name = r.GetTask().GetJob()
	}
	if name == "" || t.runningJobs == 0 || !t.follows(reserves) {
		return nil
	}
	for _, candidate := range []string{name, name[:max(strings.LastIndexByte(name, '/'), 0)]} {
		if held, found := t.objects.Get(jobs.key(candidate)); found && held.standing == running {
			return held
		}
	}
	return nil
}
