package graph

import (
	"slices"
	"strings"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/cause"
)

const (
	silent         = pb.InputPolicy_INPUT_POLICY_SILENT
	warn           = pb.InputPolicy_INPUT_POLICY_WARN
	silentForInt32 = pb.InputPolicy_INPUT_POLICY_SILENT_FOR_INT32
)

// Roster is what a run needs to know of its job.
type Roster interface {
	// Phase differs whenever an answer of the other methods may, apart from what Run.Notice is told.
	Phase() uint64
	// Suspected reports whether a live task is probably dead.
	Suspected(task string) bool
	// Incarnation returns that of a live task. It fails if the task is not live, or has another than a
	// wanted one that is not zero.
	Incarnation(task string, wanted uint64) (uint64, error)
	// Devices names the devices of a live task.
	Devices(task string) []string
	// Holder returns the live task that has a device. If there is none, expected says that one may come.
	Holder(device string) (task string, expected bool)
}

func holder(roster Roster, device string) (task string, expected bool) {
	if roster == nil {
		return "", false
	}
	return roster.Holder(device)
}

// checkDevices refuses a node that could never be claimed. Any name might be that of a custom device
// yet to come, so one that is not there counts as a mistake.
func (r *Run) checkDevices(roster Roster) error {
	for number, device := range r.layout.devices {
		if number == anywhere || r.Options.SoftPlacement {
			continue
		}
		if task, expected := holder(roster, device); task == "" && (!expected || !strings.HasPrefix(device, "/")) {
			return fault.Precondition.Errorf("%s cannot be placed: %s", r.layout.mention(r.layout.firstOn[number]), r.lacks(device))
		}
	}
	return nil
}

func (r *Run) lacks(device string) cause.Cause {
	if r.Options.Job == "" {
		return cause.NoJobForDevice.With(device)
	}
	return cause.DeviceMissing.With(r.Options.Job, device)
}

// admit checks that a claimant is the task that it says, with the device that it offers, and returns its incarnation.
func (r *Run) admit(c Claimant, roster Roster) (uint64, error) {
	incarnation, err := roster.Incarnation(c.Task, c.Incarnation)
	if err == nil && c.Device != "" {
		if task, _ := roster.Holder(c.Device); task != c.Task {
			err = fault.Precondition.Errorf("task %q of job %q has no device %.300q", c.Task, r.Options.Job, c.Device)
		}
	}
	return incarnation, err
}

// Notice has the next Advance look again at a task that changed, and at devices that it had or has.
func (r *Run) Notice(task string, devices []string) {
	r.noticed = append(r.noticed, task)
	r.revisit(devices)
}

func (r *Run) revisit(devices []string) {
	for _, device := range devices {
		if number, used := r.layout.deviceNumbers[device]; used {
			r.unserved = append(r.unserved, number)
		}
	}
}

// review ends the claims and waits of the tasks that have gone. It looks only at those that changed,
// except that in a new phase any device may have another holder.
func (r *Run) review(now time.Duration, roster Roster) {
	if roster == nil {
		return
	}
	for _, task := range slices.Compact(r.noticed) {
		r.reviewClaimants(r.line.of(task), roster)
		for _, node := range r.claimsOf.With(task) {
			c, _ := r.claims.Get(node)
			if _, err := roster.Incarnation(task, c.Incarnation); err != nil {
				r.giveUp(now, node, lostEvent, cause.TaskGone.With(task), true)
			}
		}
	}
	if phase := roster.Phase(); phase != r.phase {
		r.phase = phase
		r.reviewClaimants(r.line.byOffer.Values(), roster)
		for device, _, found := r.queues.firstFrom(anywhere + 1); found; device, _, found = r.queues.firstFrom(device + 1) {
			r.unserved = append(r.unserved, device)
		}
	}
}

func (r *Run) reviewClaimants(tickets []uint64, roster Roster) {
	for _, ticket := range tickets {
		c, _ := r.line.byTicket.Get(ticket)
		if _, err := r.admit(c, roster); err != nil {
			r.dismiss(ticket, err)
		} else {
			r.line.turns.Insert(ticket)
		}
	}
}

// serve hands out ready nodes until no claimant in line can take one. Placed nodes go first, since
// fewer can take them. A suspected task gets none, as it would probably only spend an attempt.
func (r *Run) serve(now time.Duration, roster Roster, issue Issuer) {
	slices.Sort(r.unserved)
	for _, device := range slices.Compact(r.unserved) {
		r.serveDevice(now, roster, issue, device)
	}
	for r.failure == nil {
		ticket, waiting := r.line.next(roster)
		node, found := r.queues.first(anywhere)
		if !waiting || !found {
			return
		}
		r.queues.remove(anywhere, node)
		r.grant(now, ticket, anywhere, node, r.deviceFor(ticket, node, roster), issue)
	}
}

func (r *Run) serveDevice(now time.Duration, roster Roster, issue Issuer, device int32) {
	name := r.layout.devices[device]
	task, expected := holder(roster, name)
	if task != "" && roster.Suspected(task) {
		return
	}
	for node, found := r.queues.first(device); found && r.failure == nil; node, found = r.queues.first(device) {
		ticket, offered := r.line.firstOffering(task, name)
		if !offered && (task != "" || expected && !r.Options.SoftPlacement) {
			return
		}
		r.queues.remove(device, node)
		switch {
		case offered:
			r.grant(now, ticket, device, node, name, issue)
		case r.Options.SoftPlacement:
			r.queues.add(anywhere, node)
		default:
			r.fail(node, "", r.lacks(name))
		}
	}
}

// deviceFor chooses where a claimant runs a node that anyone may claim.
func (r *Run) deviceFor(ticket uint64, node int32, roster Roster) string {
	c, _ := r.line.byTicket.Get(ticket)
	if c.Task == "" || c.Device != "" {
		return c.Device
	}
	switch devices, asked := roster.Devices(c.Task), r.layout.nodes[node].Device; {
	case len(devices) == 0:
		return ""
	case slices.Contains(devices, asked): // it has come back since the node fell back
		return asked
	default:
		return devices[0]
	}
}

// applyPolicy returns a refusal or a warning for the inputs of a node that runs on a device.
func (r *Run) applyPolicy(inputs []edge, device string) (refusal, warning cause.Cause) {
	var none, first cause.Cause
	policy := r.Options.InputPolicy
	if policy == silent {
		return none, none
	}
	count := 0
	for _, e := range inputs {
		made, _ := r.outputs.Get(e.from)
		if made.device == "" || made.device == device || policy == silentForInt32 && !slices.ContainsFunc(made.values, notInt32) {
			continue
		}
		if count++; count == 1 {
			first = cause.InputElsewhere.With(r.layout.nodes[e.to].Inputs[e.position], place(made.device), place(device))
		}
	}
	switch {
	case count == 0:
		return none, none
	case policy == silentForInt32:
		return cause.OnlyInt32.With(first), none
	case policy != warn:
		return cause.ExplicitInputs.With(first), none
	case count > 1:
		first = cause.ManyElsewhere.With(first, count)
	}
	return none, first
}

func notInt32(t *pb.Tensor) bool { return t.Dtype != pb.DType_D_TYPE_INT32 }

func place(device string) cause.Cause {
	if device == "" {
		return cause.NoDevice.With()
	}
	return cause.Device.With(device)
}

func placementNote(asked, device string) cause.Cause {
	if asked != "" && asked != device {
		return cause.PlacedInstead.With(place(device), asked)
	}
	return cause.Placed.With(place(device))
}
