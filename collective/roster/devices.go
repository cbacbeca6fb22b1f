package roster

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const devicePart = "/device:"

// devicePrefix is the start of the names of a member's devices.
func devicePrefix(spec *pb.TaskSpec, placement *pb.Placement) string {
	return fmt.Sprintf("/job:%s/task:%d", spec.GetRole(), placement.GetRole().GetRank())
}

func deviceName(prefix string, device *pb.Device) string {
	return fmt.Sprintf("%s%s%s:%d", prefix, devicePart, device.Type, device.Index)
}

// isCustom holds for a device that its task has named. Such a name is the job's, whatever the task's rank.
func isCustom(device *pb.Device) bool { return device.Name != "" }

// checkCustomDevices fails if a live task other than the one named has one of the devices.
func (r *run) checkCustomDevices(name string, devices []*pb.Device) error {
	for _, device := range devices {
		if holder, taken := r.tasks.customDevices.Get(device.Name); taken && holder != name {
			return fault.Exists.Errorf("task %q of job %q already has a device named %q", holder, r.name, device.Name)
		}
	}
	return nil
}

// RosterChanged reports whether a task came, went or changed, or the job itself did.
func (e Effects) RosterChanged() bool { return e.WakeAll || slices.Contains(e.Woken, jobTopic) }

// ChangedTasks yields the tasks that came, went or changed, with the devices that they had and have.
// A name may come more than once. A new Phase may have changed any other too.
func (e Effects) ChangedTasks() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, t := range e.changed {
			if !yield(t.name, t.devices()) {
				return
			}
		}
	}
}

// Unsettled reports whether a task has changed since the last Advance.
func (r *Roster) Unsettled() bool { return len(r.effects.changed) > 0 }

// Phase differs for each generation and state.
func (r *run) Phase() uint64 { return r.generation.number<<8 | uint64(r.state) }

// Suspected reports whether a task will be evicted unless it shows a sign of life.
func (r *run) Suspected(name string) bool {
	t := r.tasks.get(name)
	return t != nil && t.suspected()
}

// Incarnation returns that of a live task. It fails if that is not the one wanted, unless that is zero.
func (r *run) Incarnation(name string, wanted uint64) (uint64, error) {
	if t := r.tasks.get(name); t != nil && wanted == 0 {
		wanted = t.incarnation
	}
	_, err := r.liveTask(&pb.TaskID{Name: name, Incarnation: wanted})
	return wanted, err
}

// Devices names the devices of a task. One that is not a member has only its custom devices.
func (r *run) Devices(name string) []string {
	if t := r.tasks.get(name); t != nil {
		return t.devices()
	}
	return nil
}

func (t *task) devices() (names []string) {
	prefix := devicePrefix(t.spec, t.placement)
	for _, device := range t.spec.Devices {
		if isCustom(device) {
			names = append(names, device.Name)
		} else if t.member() {
			names = append(names, deviceName(prefix, device))
		}
	}
	return names
}

// Holder returns the live task that has a device. If there is none, expected says that one may come.
func (r *run) Holder(device string) (task string, expected bool) {
	if !strings.HasPrefix(device, "/") {
		task, _ = r.tasks.customDevices.Get(device)
		return task, r.state == idle || r.underWay()
	}
	prefix, own, _ := strings.Cut(device, devicePart)
	kind, index, _ := strings.Cut(own, ":")
	named := func(d *pb.Device) bool {
		return !isCustom(d) && d.Type == kind && strconv.FormatInt(d.Index, 10) == index
	}
	if rank, found := r.tasks.devicePrefixes.Get(prefix); found {
		t, _ := r.tasks.members.Get(rank)
		if t.live() && slices.ContainsFunc(t.spec.Devices, named) {
			return t.name, true
		}
	}
	return "", r.state == idle || r.state == forming || r.state == running && !r.generation.lost.IsZero()
}
