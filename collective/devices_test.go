package collective

import (
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

func TestADeviceIsFoundOnlyUnderItsOwnName(t *testing.T) {
	j, _ := NewJob("j", 0)
	spec := &pb.TaskSpec{Devices: []*pb.Device{{Type: "GPU"}, {Type: "GPU", Index: 1}, {Name: "sim", Type: "TPU"}}}
	if err := j.Join(0, &pb.JoinJobRequest{Task: &pb.TaskID{Name: "a", Incarnation: 1}, TaskSpec: spec, JobSpec: &pb.JobSpec{MinSize: 1}}); err != nil {
		t.Fatal(err)
	}
	j.Advance(0, func() uint64 { return 1 })
	for device, want := range map[string]string{
		"/job:worker/task:0/device:GPU:0": "a", "/job:worker/task:0/device:GPU:1": "a", "sim": "a",
		"/job:worker/task:0/device:GPU:2": "", "/job:worker/task:0/device:GPU:01": "", "/job:worker/task:0/device:TPU:0": "",
		"/job:worker/task:1/device:GPU:0": "", "/job:worker/task:0": "", "GPU:0": "",
	} {
		if got, _ := j.Holder(device); got != want {
			t.Errorf("%q is held by %q, want %q", device, got, want)
		}
	}
}
