package fsm

import (
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// A limit must stop whoever adds new work, and not those who finish what has begun. So past each limit
// lies a reserve, which only the latter may use.

// priority is how many parts of the reserve of bytes a write may use.
type priority int64

// New work may use none of the reserve, and each of the following one part more.
const (
	NewWork priority = iota
	AddsToKeys
	CompletesTuples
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
	return fault.WithFact(fault.Limit.Errorf("the cluster has reached its %s limit of %d", name, limit), fault.FactLimit, name)
}

// RoomFor fails if the running write may not add so many bytes to the state.
func (t *Tx) RoomFor(bytes int64) error {
	job := t.call.job
	if job == nil {
		return t.RoomAt(NewWork, bytes)
	}
	err := t.RoomAt(ofRunningJob, bytes)
	if err != nil && job.size+bytes <= max(reservePart(t.stateLimit()), leastJobShares)/max(t.runningJobs, 1) {
		return nil
	}
	return err
}

func (t *Tx) stateLimit() int64 {
	if t.affordable > 0 {
		return min(t.affordable, t.limits.stateBytes)
	}
	return t.limits.stateBytes
}

// RoomAt is RoomFor, for a write that knows its priority.
func (t *Tx) RoomAt(p priority, bytes int64) error {
	over := func(limit int64) bool { return t.bytes+bytes-int64(p)*reservePart(limit) > limit }
	switch {
	case over(t.limits.stateBytes):
		return overLimit("max_state_bytes", t.limits.stateBytes)
	case t.affordable > 0 && over(t.affordable):
		return fault.Limit.Errorf("the state has reached %d bytes, all that the leader's memory allows (a quarter of --max-memory)", t.affordable)
	}
	return nil
}

// checkCount fails if the running write may not bring a count up to so many.
func (t *Tx) checkCount(name string, count, limit int64) error {
	if count > limit && (t.call.job == nil || count-limit > countReserve(limit)) {
		return overLimit(name, limit)
	}
	return nil
}

// RoomForObjects fails if the running write may not add so many.
func (t *Tx) RoomForObjects(more int64) error {
	return t.checkCount("max_objects", t.countedObjects()+more, t.limits.objects)
}

func (s *State) countedObjects() int64 {
	if !s.Follows(Reserves) {
		return int64(s.objects.Len())
	}
	return int64(s.objects.Len()) - s.idleObjects
}

// Standing is how an object counts against the limits, besides its bytes.
type Standing uint8

const (
	// Ordinary objects count once.
	Ordinary Standing = iota
	// Idle objects only remember the past, and do not count as objects.
	Idle
	// Running is a job that may use the reserves.
	Running
)

// Counted is an object whose standing may be other than ordinary.
type Counted interface{ Standing() Standing }

func standingOf(o Object) Standing {
	if special, is := o.(Counted); is {
		return special.Standing()
	}
	return Ordinary
}

// countAs counts an object in, or with a sign of -1 takes it out.
func (s *State) countAs(kind Standing, sign int64) {
	switch kind {
	case Idle:
		s.idleObjects += sign
	case Running:
		s.runningJobs += sign
	}
}

// runningJobOf returns the running job that a request is for, if any. A job named JOB/NAME, such as that
// of a generation's JAX processes, is a part of JOB until it runs itself.
func (t *Tx) runningJobOf(request any) *slot {
	var name string
	switch r := request.(type) {
	case interface{ GetStore() *pb.StoreID }:
		name = r.GetStore().GetJob()
	case interface{ GetPoint() *pb.SyncPointID }:
		name = r.GetPoint().GetJob()
	case interface{ GetTask() *pb.TaskID }:
		name = r.GetTask().GetJob()
	}
	if name == "" || t.runningJobs == 0 || !t.Follows(Reserves) {
		return nil
	}
	for _, candidate := range []string{name, name[:max(strings.LastIndexByte(name, '/'), 0)]} {
		if held, found := t.objects.Get(anyJobs.Key(candidate)); found && held.standing == Running {
			return held
		}
	}
	return nil
}

// ForRunningJob reports whether the running write may use the reserves of a job.
func (t *Tx) ForRunningJob() bool { return t.call.job != nil }
