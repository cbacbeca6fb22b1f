package roster

import (
	"cmp"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// RegroupDelay lets the losses of one host or rack cost one generation, and not one each.
const RegroupDelay = 100 * time.Millisecond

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
	// died names the members of which a process has. It is replaced, not changed.
	died []string
}

func (g *generation) setLeft(names []string) {
	g.left = names
	for _, name := range names {
		g.leftBytes += int64(len(name)) + 16
	}
}

// CheckGeneration fails unless the generation is usable. The last of a job that succeeded stays so.
func (r *run) CheckGeneration(number uint64) error {
	latest := r.generation.number
	switch {
	case number == 0:
		return fault.Invalid.Errorf("the call needs a generation")
	case r.state == failed || r.state == aborted:
		return r.endedError()
	case number == latest && r.state != forming:
		return nil
	case number == latest:
		return fault.StaleGeneration.Errorf("generation %d of job %q is over: %s", number, r.name, r.reason)
	case latest == 0:
		return fault.StaleGeneration.Errorf("job %q has no generation %d: it has not formed", r.name, number)
	}
	return fault.StaleGeneration.Errorf("generation %d is not the latest of job %q, which is %d", number, r.name, latest)
}

// CheckWait fails if a wait under a usable generation, or with zero under the whole job, is in vain.
func (r *run) CheckWait(generation uint64) error {
	if r.Ended() {
		return r.endedError()
	}
	if report := r.generation.report; generation != 0 && report != nil {
		return fault.ErrorReported.Errorf("task %q of job %q reported an error: %s", report.Task, r.name, report.Message)
	}
	return nil
}

// endGeneration makes a running job form again. Waits under the generation fail with err, if given.
func (r *Roster) endGeneration(now time.Duration, reason cause.Cause, err error) {
	if r.state == running && !r.Rules.OnlyCountRestarts {
		r.budget.ran(now-r.since, r.spec)
	}
	r.enter(now, forming, reason)
	if err == nil {
		err = r.CheckGeneration(r.generation.number)
	}
	r.contents.FailWaits(now, false, err)
	r.contents.DropGenerationStore()
	r.steps.Abandon()
	r.formAt = now + RegroupDelay
}

// formableSize returns the size of the generation that the candidates could form, or zero.
func (r *run) formableSize() int64 {
	for _, role := range r.spec.Roles {
		if has, _ := r.tasks.pools.Get(role.Name); has < role.Size {
			return 0
		}
	}
	size := min(r.tasks.candidates, r.spec.MaxSize)
	if size -= size % r.spec.SizeStep; size < r.spec.MinSize {
		return 0
	}
	return size
}

// reviewGeneration ends a running generation whose work is done, or that can give way to a larger one.
func (r *Roster) reviewGeneration(now time.Duration) {
	size, working := int64(r.tasks.members.Len()), int64(r.tasks.working.Len())
	if working == 0 {
		r.end(now, succeeded, cause.AllFinished.With())
		return
	}
	if now >= r.refillAt() {
		r.restarts, r.budget.culprits = 0, nil
		r.announce()
	}
	if size == r.spec.MaxSize || working < size || r.tasks.draining > 0 || r.formableSize() <= size {
		r.formAt = ordered.Never
		return
	}
	r.scheduleForming(now, r.since+r.spec.GrowthCooldown.AsDuration())
	if now >= r.formAt {
		r.endGeneration(now, cause.Grew.With(size, r.formableSize()), nil)
		r.formAt = now
	}
}

// scheduleForming starts the last call, which later joiners do not prolong and a full job cuts short.
func (r *Roster) scheduleForming(now, earliest time.Duration) {
	at := now
	if recovering := r.spec.InProcess && r.state == forming && r.generation.number != 0; !recovering && r.formableSize() < r.spec.MaxSize {
		at += r.spec.LastCall.AsDuration()
	}
	r.formAt = max(min(r.formAt, max(at, earliest)), r.budget.notBefore)
}

func (r *Roster) tryToForm(now time.Duration, nextGeneration func() uint64) {
	if r.formableSize() > 0 {
		earliest := r.since
		if r.generation.number != 0 {
			earliest += RegroupDelay
		}
		if r.scheduleForming(now, earliest); now >= r.formAt {
			r.form(now, nextGeneration())
		}
		return
	}
	r.formAt = ordered.Never
	if retired := r.generation.retired; r.spec.MaxSize-retired < r.spec.MinSize {
		r.end(now, failed, cause.CannotForm.With(r.reason, cause.Tasks.With(retired)))
	} else if now >= r.stateDeadline() {
		r.end(now, failed, cause.FormTimeout.With(r.spec.FormTimeout.AsDuration(), r.shortage()))
	}
}

// shortage says what a job lacks to form.
func (r *run) shortage() cause.Cause {
	parts := []any{cause.TooFewAlive.With(r.tasks.candidates, cause.Tasks.With(r.spec.MinSize))}
	for _, pool := range r.poolsFor(r.spec.MinSize) {
		has, _ := r.tasks.pools.Get(pool.Name)
		if has >= pool.Size {
			continue
		}
		if pool.Name != "" {
			parts = append(parts, cause.RoleTooSmall.With(pool.Name, has, pool.Size))
		}
		if r.tasks.pins.Len() > 0 && int64(r.tasks.pins.Len()) == r.tasks.candidates {
			parts = append(parts, cause.RanksUnclaimed.With(cause.SomeOf(r.unclaimedRanks(pool), int(pool.Size-has))))
		}
	}
	var gone []string
	for _, name := range r.tasks.departed.Reverse {
		if gone = append(gone, name); len(gone) == cause.FewNames {
			break
		}
	}
	if len(gone) > 0 {
		parts = append(parts, cause.DeadOrGone.With(cause.SomeNames(gone, r.tasks.departed.Len())))
	}
	if never := r.spec.MinSize - int64(r.tasks.byName.Len()); never > 0 {
		parts = append(parts, cause.NeverJoined.With(never))
	}
	return cause.Clauses.With(parts...)
}

func (r *run) unclaimedRanks(pool *pb.Role) (ranks []int64) {
	for rank := int64(0); rank < pool.Size && len(ranks) < cause.FewNames; rank++ {
		if _, claimed := r.tasks.pins.Get(pinKey(pool.Name, rank)); !claimed {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// poolsFor returns the groups that are ranked apart, in a generation of the given size.
func (r *run) poolsFor(size int64) []*pb.Role {
	if r.tasks.byRole {
		return r.spec.Roles
	}
	return []*pb.Role{{Size: size}}
}

// form begins a generation.
func (r *Roster) form(now time.Duration, number uint64) {
	culprits := r.budget.repeatCulprits()
	members, poolRanks := r.chooseMembers(r.yielding(culprits))
	before, placements := r.tasks.members.Values(), place(members, number)
	r.tasks.clearMembers()
	for _, t := range r.tasks.byName.Values() {
		if t.member() || t.formerRank != noRank {
			r.tasks.put(t.inGeneration(nil, noRank))
		}
	}
	var joined, gone, demoted []string
	for i, t := range members {
		r.tasks.put(t.inGeneration(placements[i], poolRanks[i]))
		if !t.member() {
			joined = append(joined, t.name)
		}
	}
	for _, old := range before {
		if t := r.tasks.get(old.name); t == nil || !t.member() || t.joined {
			gone = append(gone, old.name)
			if t != nil && t.candidate() && !t.member() && culprits[t.name] > 0 {
				demoted = append(demoted, t.name)
			}
		}
	}
	clauses := []any{cause.Began.With(int64(number), cause.Tasks.With(len(members)), cmp.Or(r.reason, cause.Formed.With()))}
	if len(before) > 0 && len(joined) > 0 {
		clauses = append(clauses, cause.MembersJoined.With(cause.SomeNames(joined, len(joined))))
	}
	if len(gone) > 0 {
		clauses = append(clauses, cause.MembersLeft.With(cause.SomeNames(gone, len(gone))))
	}
	if len(demoted) > 0 {
		clauses = append(clauses, cause.GaveWay.With(cause.SomeNames(demoted, len(demoted))))
	}
	r.enter(now, running, r.reason)
	r.budget.progressed = false
	r.formAt, r.generation = ordered.Never, generation{number: number, revision: r.revision}
	r.generation.setLeft(gone)
	r.record(now, event{kind: pb.JobEventKind_JOB_EVENT_KIND_FORMED, message: cause.Clauses.With(clauses...)})
}

// inGeneration returns the task as it is in a new generation, of which it may not be a member.
func (t *task) inGeneration(placement *pb.Placement, poolRank int64) *task {
	c := *t
	c.placement, c.formerRank, c.joined = placement, poolRank, placement != nil && !t.member()
	if c.state == finished {
		c.state, c.done = alive, false
	}
	return &c
}
