package roster

import (
	"fmt"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const (
	alive    = pb.TaskState_TASK_STATE_ALIVE
	draining = pb.TaskState_TASK_STATE_DRAINING
	finished = pb.TaskState_TASK_STATE_FINISHED
	left     = pb.TaskState_TASK_STATE_LEFT
	dead     = pb.TaskState_TASK_STATE_DEAD
	fenced   = pb.TaskState_TASK_STATE_FENCED
)

const (
	noRank       = -1
	taskOverhead = 1024
	// memberOverhead stands for a placement, and for a record that only the roster still holds.
	memberOverhead = 640
)

// task never changes once it is in a table: a changed copy takes its place.
type task struct {
	name        string
	incarnation uint64
	spec        *pb.TaskSpec
	state       pb.TaskState
	// reason and accuser are those of its end, or of the suspicion that it is under.
	reason, accuser cause.Cause
	// placement is set for the members of the latest generation, live or not.
	placement *pb.Placement
	joined    bool
	// done says that nobody need wait for its work.
	done bool
	// formerRank is the rank that it keeps if it can, within its pool.
	formerRank int64
	// order is the job's revision when it joined, or later when it went.
	order    uint64
	revision uint64
	// answered is the last roll call that it answered.
	answered         uint64
	evictAt, drainBy time.Duration
}

func (t *task) live() bool      { return t.state >= alive && t.state <= finished }
func (t *task) candidate() bool { return t.state == alive || t.state == finished }
func (t *task) member() bool    { return t.placement != nil }
func (t *task) suspected() bool { return t.evictAt != ordered.Never }
func (t *task) rank() int64     { return t.placement.GetWorld().GetRank() }

func (t *task) size() int64 {
	return int64(taskOverhead+len(t.name)+2*proto.Size(t.spec)) + t.reason.Size() + t.accuser.Size()
}

func (t *task) mention() cause.Cause {
	if t.member() {
		return cause.Member.With(t.name, t.rank())
	}
	return cause.Task.With(t.name)
}

// taskTable holds the tasks of a run, with indexes that keep each step independent of their number.
type taskTable struct {
	byName btree.Map[string, *task]
	// members is the latest roster, by rank. It keeps a member whose name has passed to another.
	members btree.Map[int64, *task]
	// byRole says that each role ranks its own tasks. Otherwise they all form one pool.
	byRole bool

	pools    btree.Map[string, int64]  // how many candidates each has
	pins     btree.Map[string, string] // the candidate that claims each rank
	departed btree.Map[uint64, string] // by order
	working  btree.Set[string]         // the live members that are not finished
	timers   ordered.Timers[string]

	devicePrefixes btree.Map[string, int64]  // the rank of the member whose devices' names start so
	customDevices  btree.Map[string, string] // the live task that has each

	live, candidates int64
	draining         int64 // members
	// silent counts the live members that have answered no roll call in this generation.
	silent, silentSuspects int64
	bytes                  int64
}

func (tt *taskTable) copy() taskTable {
	c := *tt
	c.byName, c.members, c.pools, c.pins = *tt.byName.Copy(), *tt.members.Copy(), *tt.pools.Copy(), *tt.pins.Copy()
	c.departed, c.working, c.timers = *tt.departed.Copy(), *tt.working.Copy(), tt.timers.Copy()
	c.devicePrefixes, c.customDevices = *tt.devicePrefixes.Copy(), *tt.customDevices.Copy()
	return c
}

func (tt *taskTable) get(name string) *task {
	t, _ := tt.byName.Get(name)
	return t
}

func (tt *taskTable) pool(spec *pb.TaskSpec) string {
	if tt.byRole {
		return spec.GetRole()
	}
	return ""
}

func pinKey(pool string, rank int64) string { return fmt.Sprint(pool, "/", rank) }

// put adds a task, in place of any of its name.
func (tt *taskTable) put(t *task) {
	if old, found := tt.byName.Set(t.name, t); found {
		tt.index(old, -1)
	}
	tt.index(t, +1)
	if t.member() {
		tt.addMember(t)
	}
}

func (tt *taskTable) addMember(t *task) {
	if _, found := tt.members.Set(t.rank(), t); !found {
		tt.bytes += memberOverhead
		tt.devicePrefixes.Set(devicePrefix(t.spec, t.placement), t.rank())
	}
}

func (tt *taskTable) clearMembers() {
	tt.bytes -= int64(tt.members.Len()) * memberOverhead
	tt.members, tt.devicePrefixes = btree.Map[int64, *task]{}, btree.Map[string, int64]{}
}

// forgetDeparted keeps only the tasks that went last.
func (tt *taskTable) forgetDeparted(keep int64) {
	for int64(tt.departed.Len()) > keep {
		_, name, _ := tt.departed.Min()
		t, _ := tt.byName.Delete(name)
		tt.index(t, -1)
	}
}

// index enters a task in the indexes, or with a sign of -1 takes it out.
func (tt *taskTable) index(t *task, sign int64) {
	tt.bytes += sign * t.size()
	if !t.live() {
		setOrDelete(&tt.departed, sign, t.order, t.name)
		return
	}
	tt.live += sign
	for _, device := range t.spec.Devices {
		if isCustom(device) {
			setOrDelete(&tt.customDevices, sign, device.Name, t.name)
		}
	}
	if deadline := min(t.evictAt, t.drainBy); sign > 0 {
		tt.timers.Move(t.name, ordered.Never, deadline)
	} else {
		tt.timers.Move(t.name, deadline, ordered.Never)
	}
	if t.candidate() {
		pool := tt.pool(t.spec)
		size, _ := tt.pools.Get(pool)
		setOrDelete(&tt.pools, size+sign, pool, size+sign)
		tt.candidates += sign
		if t.spec.Rank != nil {
			setOrDelete(&tt.pins, sign, pinKey(pool, t.spec.GetRank()), t.name)
		}
	}
	if t.member() {
		tt.indexMember(t, sign)
	}
}

func (tt *taskTable) indexMember(t *task, sign int64) {
	if t.state == draining {
		tt.draining += sign
	}
	if sign > 0 && !t.done {
		tt.working.Insert(t.name)
	} else {
		tt.working.Delete(t.name)
	}
	if t.answered != t.placement.Generation {
		tt.silent += sign
		if t.suspected() {
			tt.silentSuspects += sign
		}
	}
}

func setOrDelete[K string | uint64, V any](m *btree.Map[K, V], sign int64, key K, value V) {
	if sign > 0 {
		m.Set(key, value)
	} else {
		m.Delete(key)
	}
}
