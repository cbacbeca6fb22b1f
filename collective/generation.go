package collective

import (
	"cmp"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// regroupDelay lets the losses of one host or rack cost one generation, and not one each.
const regroupDelay = 100 * time.Millisecond

// generation is the latest of a run. Its members are in the task table.
type generation struct {
	number    uint64
	revision  uint64 // of its roster
	left      []string
	leftBytes int64
	// retired counts the members that have gone with their work done, and so will not be replaced.
	retired int64
	// draining names the first member to drain. Lost says who has gone while others still drain.
	draining string
	lost     cause.Cause
	report   *pb.ReportedError
}

func (g *generation) setLeft(names []string) {
	g.left = names
	for _, name := range names {
		g.leftBytes += int64(len(name)) + 16
	}
}

// checkGeneration fails unless the generation is usable. The last of a job that succeeded stays so.
func (j *Job) checkGeneration(number uint64) error {
	latest := j.generation.number
	switch {
	case number == 0:
		return fault.Invalid.Errorf("the call needs a generation")
	case j.state == failed || j.state == aborted:
		return j.endedError()
	case number == latest && j.state != forming:
		return nil
	case number == latest:
		return fault.StaleGeneration.Errorf("generation %d of job %q is over: %s", number, j.name, j.reason)
	case latest == 0:
		return fault.StaleGeneration.Errorf("job %q has no generation %d: it has not formed", j.name, number)
	}
	return fault.StaleGeneration.Errorf("generation %d is not the latest of job %q, which is %d", number, j.name, latest)
}

// checkWait fails if a wait under a usable generation, or with zero under the whole job, is in vain.
func (j *Job) checkWait(generation uint64) error {
	if j.ended() {
		return j.endedError()
	}
	if report := j.generation.report; generation != 0 && report != nil {
		return fault.ErrorReported.Errorf("task %q of job %q reported an error: %s", report.Task, j.name, report.Message)
	}
	return nil
}

// endGeneration makes a running job form again. Waits under the generation fail with err, if given.
func (j *Job) endGeneration(now time.Duration, reason cause.Cause, err error) {
	j.enter(now, forming, reason)
	if err == nil {
		err = j.checkGeneration(j.generation.number)
	}
	j.failWaits(now, false, err)
	j.generationStore, j.formAt = store{}, now+regroupDelay
}

// formableSize returns the size of the generation that the candidates could form, or zero.
func (j *Job) formableSize() int64 {
	for _, role := range j.spec.Roles {
		if has, _ := j.tasks.pools.Get(role.Name); has < role.Size {
			return 0
		}
	}
	size := min(j.tasks.candidates, j.spec.MaxSize)
	if size -= size % j.spec.SizeStep; size < j.spec.MinSize {
		return 0
	}
	return size
}

// reviewGeneration ends a running generation whose work is done, or that can give way to a larger one.
func (j *Job) reviewGeneration(now time.Duration) {
	size, working := int64(j.tasks.members.Len()), int64(j.tasks.working.Len())
	if working == 0 {
		j.end(now, succeeded, cause.AllFinished.With())
		return
	}
	if size == j.spec.MaxSize || working < size || j.tasks.draining > 0 || j.formableSize() <= size {
		j.formAt = ordered.Never
		return
	}
	j.scheduleForming(now, j.since+j.spec.GrowthCooldown.AsDuration())
	if now >= j.formAt {
		j.endGeneration(now, cause.Grew.With(size, j.formableSize()), nil)
		j.formAt = now
	}
}

// scheduleForming starts the last call, which later joiners do not prolong and a full job cuts short.
func (j *Job) scheduleForming(now, earliest time.Duration) {
	at := now
	if j.formableSize() < j.spec.MaxSize {
		at += j.spec.LastCall.AsDuration()
	}
	j.formAt = min(j.formAt, max(at, earliest))
}

func (j *Job) tryToForm(now time.Duration, nextGeneration func() uint64) {
	if j.formableSize() > 0 {
		earliest := j.since
		if j.generation.number != 0 {
			earliest += regroupDelay
		}
		if j.scheduleForming(now, earliest); now >= j.formAt {
			j.form(now, nextGeneration())
		}
		return
	}
	j.formAt = ordered.Never
	if retired := j.generation.retired; j.spec.MaxSize-retired < j.spec.MinSize {
		j.end(now, failed, cause.CannotForm.With(j.reason, cause.Tasks.With(retired)))
	} else if now >= j.stateDeadline() {
		j.end(now, failed, cause.FormTimeout.With(j.spec.FormTimeout.AsDuration(), j.shortage()))
	}
}

// shortage says what a job lacks to form.
func (j *Job) shortage() cause.Cause {
	parts := []any{cause.TooFewAlive.With(j.tasks.candidates, cause.Tasks.With(j.spec.MinSize))}
	for _, pool := range j.poolsFor(j.spec.MinSize) {
		has, _ := j.tasks.pools.Get(pool.Name)
		if has >= pool.Size {
			continue
		}
		if pool.Name != "" {
			parts = append(parts, cause.RoleTooSmall.With(pool.Name, has, pool.Size))
		}
		if j.tasks.pins.Len() > 0 && int64(j.tasks.pins.Len()) == j.tasks.candidates {
			parts = append(parts, cause.RanksUnclaimed.With(someOf(j.unclaimedRanks(pool), int(pool.Size-has))))
		}
	}
	var gone []string
	for _, name := range j.tasks.departed.Reverse {
		if gone = append(gone, name); len(gone) == fewNames {
			break
		}
	}
	if len(gone) > 0 {
		parts = append(parts, cause.DeadOrGone.With(someNames(gone, j.tasks.departed.Len())))
	}
	if never := j.spec.MinSize - int64(j.tasks.byName.Len()); never > 0 {
		parts = append(parts, cause.NeverJoined.With(never))
	}
	return cause.Clauses.With(parts...)
}

func (j *Job) unclaimedRanks(pool *pb.Role) (ranks []int64) {
	for rank := int64(0); rank < pool.Size && len(ranks) < fewNames; rank++ {
		if _, claimed := j.tasks.pins.Get(pinKey(pool.Name, rank)); !claimed {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// poolsFor returns the groups that are ranked apart, in a generation of the given size.
func (j *Job) poolsFor(size int64) []*pb.Role {
	if j.tasks.byRole {
		return j.spec.Roles
	}
	return []*pb.Role{{Size: size}}
}

// form begins a generation.
func (j *Job) form(now time.Duration, number uint64) {
	members, poolRanks := j.chooseMembers()
	before, placements := j.tasks.members.Values(), place(members, number)
	j.tasks.clearMembers()
	for _, t := range j.tasks.byName.Values() {
		if t.member() || t.formerRank != noRank {
			j.tasks.put(t.reseated(nil, noRank))
		}
	}
	var joined, gone []string
	for i, t := range members {
		j.tasks.put(t.reseated(placements[i], poolRanks[i]))
		if !t.member() {
			joined = append(joined, t.name)
		}
	}
	for _, old := range before {
		if t := j.tasks.get(old.name); t == nil || !t.member() || t.joined {
			gone = append(gone, old.name)
		}
	}
	clauses := []any{cause.Began.With(int64(number), cause.Tasks.With(len(members)), cmp.Or(j.reason, cause.Formed.With()))}
	if len(before) > 0 && len(joined) > 0 {
		clauses = append(clauses, cause.MembersJoined.With(someNames(joined, len(joined))))
	}
	if len(gone) > 0 {
		clauses = append(clauses, cause.MembersLeft.With(someNames(gone, len(gone))))
	}
	j.enter(now, running, j.reason)
	j.formAt, j.generation = ordered.Never, generation{number: number, revision: j.revision}
	j.generation.setLeft(gone)
	j.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_FORMED, message: cause.Clauses.With(clauses...)})
}

// reseated returns the task as it is in a new generation, of which it may not be a member.
func (t *task) reseated(placement *pb.Placement, poolRank int64) *task {
	c := *t
	c.placement, c.formerRank, c.joined = placement, poolRank, placement != nil && !t.member()
	if c.state == finished {
		c.state, c.done = alive, false
	}
	return &c
}
