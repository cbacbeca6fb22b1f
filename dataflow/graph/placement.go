package graph

import (
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
)

const (
	silent         = pb.InputPolicy_INPUT_POLICY_SILENT
	warn           = pb.InputPolicy_INPUT_POLICY_WARN
	silentForInt32 = pb.InputPolicy_INPUT_POLICY_SILENT_FOR_INT32
)

// Roster is what a run needs to know of its job.
type Roster interface {
	// Revision differs whenever an answer of the other methods may.
	Revision() uint64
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

func (r *Run) lacks(device string) string {
	if r.Options.Job == "" {
		return fmt.Sprintf("it asks for device %q, but the graph has no job and no soft placement", device)
	}
	return fmt.Sprintf("no live task of job %q has device %q, and soft placement is off", r.Options.Job, device)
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

// review ends the claims and waits of the tasks that have gone, and looks again at who has each device.
func (r *Run) review(now time.Duration, roster Roster) {
	if roster == nil || roster.Revision() == r.rosterRevision {
		return
	}
	r.rosterRevision = roster.Revision()
	for _, ticket := range r.line.byOffer.Values() {
		c, _ := r.line.byTicket.Get(ticket)
		if _, err := r.admit(c, roster); err != nil {
			r.dismiss(ticket, err)
		}
	}
	for _, node := range r.claims.Keys() {
		if c, _ := r.claims.Get(node); c.Task != "" {
			if _, err := roster.Incarnation(c.Task, c.Incarnation); err != nil {
				r.giveUp(now, node, lostEvent, fmt.Sprintf("its task %q is gone", c.Task), true)
			}
		}
	}
	for device, _, found := r.queues.firstFrom(anywhere + 1); found; device, _, found = r.queues.firstFrom(device + 1) {
		r.unserved = append(r.unserved, device)
	}
}

// serve hands out ready nodes until no claimant in line can take one. Placed nodes go first, since
// fewer can take them.
func (r *Run) serve(now time.Duration, roster Roster, nextToken func() uint64) {
	slices.Sort(r.unserved)
	for _, device := range slices.Compact(r.unserved) {
		r.serveDevice(now, roster, nextToken, device)
	}
	for r.failure == nil {
		ticket, _, waiting := r.line.byTicket.Min()
		node, found := r.queues.first(anywhere)
		if !waiting || !found {
			return
		}
		r.queues.remove(anywhere, node)
		r.grant(now, ticket, node, r.deviceFor(ticket, node, roster), nextToken)
	}
}

func (r *Run) serveDevice(now time.Duration, roster Roster, nextToken func() uint64, device int32) {
	name := r.layout.devices[device]
	task, expected := holder(roster, name)
	for node, found := r.queues.first(device); found && r.failure == nil; node, found = r.queues.first(device) {
		ticket, offered := r.line.firstOffering(task, name)
		if !offered && (task != "" || expected && !r.Options.SoftPlacement) {
			return
		}
		r.queues.remove(device, node)
		switch {
		case offered:
			r.grant(now, ticket, node, name, nextToken)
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
func (r *Run) applyPolicy(inputs []edge, device string) (refusal, warning string) {
	policy := r.Options.InputPolicy
	if policy == silent {
		return "", ""
	}
	var first string
	count := 0
	for _, e := range inputs {
		made, _ := r.outputs.Get(e.from)
		if made.device == "" || made.device == device || policy == silentForInt32 && !slices.ContainsFunc(made.values, notInt32) {
			continue
		}
		if count++; count == 1 {
			first = fmt.Sprintf("its input %q was made on %s, and it runs on %s", r.layout.nodes[e.to].Inputs[e.position], place(made.device), place(device))
		}
	}
	switch {
	case count == 0:
		return "", ""
	case policy == silentForInt32:
		return first + "; the input policy lets only int32 cross devices", ""
	case policy != warn:
		return first + "; the input policy is explicit", ""
	case count > 1:
		first += fmt.Sprintf("; %d inputs in all were made elsewhere", count)
	}
	return "", first
}

func notInt32(t *pb.Tensor) bool { return t.Dtype != pb.DType_D_TYPE_INT32 }

func place(device string) string {
	if device == "" {
		return "no device"
	}
	return fmt.Sprintf("device %q", device)
}

func placementNote(asked, device string) string {
	if asked != "" && asked != device {
		return fmt.Sprintf("placed on %s in place of %q", place(device), asked)
	}
	return "placed on " + place(device)
}
