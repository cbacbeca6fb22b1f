package roster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
)

const (
	maxTasks = 250_000
	maxRoles = 64
	// leastLiveness is more than a stall of the leader can add to log time.
	leastLiveness = time.Second
)

// timer is a duration in a spec.
type timer struct {
	name      string
	field     **durationpb.Duration
	byDefault time.Duration
}

func timersOf(s *pb.JobSpec) []timer {
	return []timer{
		{"last_call", &s.LastCall, 3 * time.Second},
		{"growth_cooldown", &s.GrowthCooldown, 10 * time.Second},
		{"form_timeout", &s.FormTimeout, 30 * time.Minute},
		{"drain_grace", &s.DrainGrace, 30 * time.Second},
		{"liveness_timeout", &s.LivenessTimeout, 10 * time.Second},
		{"retention", &s.Retention, time.Hour},
	}
}

// completeSpec checks the spec of a new job, and fills in its defaults.
func completeSpec(job string, asked *pb.JobSpec) (*pb.JobSpec, error) {
	if asked.GetMinSize() == 0 && len(asked.GetRoles()) == 0 {
		return nil, fault.Invalid.Errorf("job %q is not under way, so it needs a size or roles", job)
	}
	spec := proto.CloneOf(asked)
	if err := cmp.Or(completeRoles(spec), completeSizes(spec), completeTimers(spec), checkBudget(spec)); err != nil {
		return nil, err
	}
	return spec, nil
}

func roleSize(role *pb.Role) int64 { return cmp.Or(role.Size, int64(len(role.Addresses))) }

func completeRoles(spec *pb.JobSpec) error {
	if len(spec.Roles) == 0 {
		return nil
	}
	if len(spec.Roles) > maxRoles {
		return fault.Limit.Errorf("%d roles are over the limit of %d", len(spec.Roles), maxRoles)
	}
	var total int64
	for i, role := range spec.Roles {
		role.Size = roleSize(role)
		if err := cmp.Or(checkRoleName(role.Name), checkAddresses(role.Addresses)); err != nil {
			return err
		}
		switch {
		case role.Size < 1 || role.Size > maxTasks:
			return fault.Invalid.Errorf("role %q has size %d, outside the limit of 1 to %d", role.Name, role.Size, maxTasks)
		case len(role.Addresses) > 0 && int64(len(role.Addresses)) != role.Size:
			return fault.Invalid.Errorf("role %q has size %d but %d addresses", role.Name, role.Size, len(role.Addresses))
		case findRole(spec.Roles[:i], role.Name) != nil:
			return fault.Invalid.Errorf("role %q is declared twice", role.Name)
		}
		total += role.Size
	}
	if spec.MinSize = cmp.Or(spec.MinSize, total); spec.MinSize != total || maxSize(spec) != total {
		return fault.Invalid.Errorf("the roles have %s, but the size is %s", count(total, "task"), sizeText(spec))
	}
	return nil
}

func findRole(roles []*pb.Role, name string) *pb.Role {
	if i := slices.IndexFunc(roles, func(role *pb.Role) bool { return role.Name == name }); i >= 0 {
		return roles[i]
	}
	return nil
}

func maxSize(spec *pb.JobSpec) int64 { return cmp.Or(spec.GetMaxSize(), spec.GetMinSize()) }

func completeSizes(spec *pb.JobSpec) error {
	spec.MaxSize, spec.SizeStep = maxSize(spec), cmp.Or(spec.SizeStep, 1)
	switch {
	case spec.MinSize < 1 || spec.MaxSize < spec.MinSize || spec.MaxSize > maxTasks:
		return fault.Invalid.Errorf("size %s must run upwards, within the limit of 1 to %d tasks", sizeText(spec), maxTasks)
	case spec.SizeStep < 1 || spec.MinSize%spec.SizeStep != 0 || spec.MaxSize%spec.SizeStep != 0:
		return fault.Invalid.Errorf("size_step %d must be positive and divide size %s", spec.SizeStep, sizeText(spec))
	case spec.MaxRestarts < 0:
		return fault.Invalid.Errorf("max_restarts is %d; it cannot be negative", spec.MaxRestarts)
	}
	return nil
}

func completeTimers(spec *pb.JobSpec) error {
	lastCallGiven := spec.LastCall != nil
	for _, t := range timersOf(spec) {
		d, err := wire.Duration(t.name, *t.field)
		if err != nil {
			return err
		}
		if *t.field == nil {
			d = t.byDefault
		}
		*t.field = durationpb.New(d)
	}
	form := spec.FormTimeout.AsDuration()
	if !lastCallGiven {
		spec.LastCall = durationpb.New(min(spec.LastCall.AsDuration(), form/2))
	}
	switch lastCall, liveness := spec.LastCall.AsDuration(), spec.LivenessTimeout.AsDuration(); {
	case lastCall >= form:
		return fault.Invalid.Errorf("last_call (%v) must be shorter than form_timeout (%v), of which it is a part", lastCall, form)
	case liveness < leastLiveness:
		return fault.Invalid.Errorf("liveness_timeout is %v; it must be at least %v", liveness, leastLiveness)
	case spec.Retention.AsDuration() < time.Second:
		return fault.Invalid.Errorf("retention is %v; tasks need at least 1s to hear how their job ended", spec.Retention.AsDuration())
	}
	return nil
}

func sizeText(spec *pb.JobSpec) string {
	if maxSize(spec) == spec.MinSize {
		return fmt.Sprint(spec.MinSize)
	}
	return fmt.Sprint(spec.MinSize, ":", spec.MaxSize)
}

func rolesText(roles []*pb.Role) string {
	texts := make([]string, min(len(roles), cause.FewNames))
	for i, role := range roles[:len(texts)] {
		texts[i] = fmt.Sprintf("%.80q x %d", role.Name, roleSize(role))
		if len(role.Addresses) > 0 {
			texts[i] += fmt.Sprintf(" at %.200s", cause.SomeNames(role.Addresses, len(role.Addresses)))
		}
	}
	return "[" + cause.SomeOf(texts, len(roles)).String() + "]"
}

// agree fails, showing both sides, if asked sets a field to something that the job does not have.
func agree(job string, has, asked *pb.JobSpec) error {
	if asked == nil {
		return nil
	}
	var ours, theirs []string
	differ := func(differs bool, what string, our, their any) {
		if differs {
			ours, theirs = append(ours, fmt.Sprint(what, " ", our)), append(theirs, fmt.Sprint(what, " ", their))
		}
	}
	differ(maxSize(asked) != 0 && (cmp.Or(asked.MinSize, has.MinSize) != has.MinSize || maxSize(asked) != has.MaxSize), "size", sizeText(has), sizeText(asked))
	differ(asked.SizeStep != 0 && asked.SizeStep != has.SizeStep, "size_step", has.SizeStep, asked.SizeStep)
	differ(asked.MaxRestarts != 0 && asked.MaxRestarts != has.MaxRestarts, "max_restarts", has.MaxRestarts, asked.MaxRestarts)
	differ(asked.RefillAfter != nil && refillAfter(asked) != refillAfter(has), "refill_after", refillAfter(has), refillAfter(asked))
	differ(asked.MaxDeaths != nil && maxDeaths(asked) != maxDeaths(has), "max_deaths", maxDeaths(has), maxDeaths(asked))
	differ(asked.Recoverable && !has.Recoverable, "recoverable", false, true)
	differ(asked.InProcess && !has.InProcess, "in_process", false, true)
	if len(asked.Roles) > 0 && !slices.EqualFunc(has.Roles, asked.Roles, sameRole) {
		differ(true, "roles", rolesText(has.Roles), rolesText(asked.Roles))
	}
	ourTimers := timersOf(has)
	for i, t := range timersOf(asked) {
		our, their := (*ourTimers[i].field).AsDuration(), (*t.field).AsDuration()
		differ(*t.field != nil && our != their, t.name, our, their)
	}
	if len(ours) == 0 {
		return nil
	}
	return fault.Precondition.Errorf("job %q has %s, but this call asks for %s", job, strings.Join(ours, " and "), strings.Join(theirs, " and "))
}

func sameRole(a, b *pb.Role) bool {
	return a.Name == b.Name && roleSize(a) == roleSize(b) && slices.Equal(a.Addresses, b.Addresses)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
