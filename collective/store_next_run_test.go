package collective

import (
	"testing"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

func TestWhatARunKeepsOfTheStoreOfTheOneBefore(t *testing.T) {
	crash := func(r *rig) {
		r.fail("a")
		r.answerRollCall("a")
		r.is("failed")
	}
	for name, test := range map[string]struct {
		end  func(*rig)
		kept bool
	}{
		"out of restarts": {crash, true},
		"failed twice":    {func(r *rig) { crash(r); r.join("a"); crash(r) }, true},
		"form timeout":    {func(r *rig) { r.kill("a"); r.pass(time.Minute); r.is("failed") }, true},
		"lost every task": {func(r *rig) { r.kill("a"); r.asked = sized(2, 2) }, true},
		"succeeded":       {func(r *rig) { r.ok(r.Finish(r.now, r.ids["a"], r.lastGeneration)) }, false},
		"aborted":         {func(r *rig) { r.ok(r.Abort(r.now, "")) }, false},
		"told to forget":  {func(r *rig) { crash(r); r.Rules.ForgetFailedRuns = true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, &pb.JobSpec{MinSize: 1, FormTimeout: seconds(60)}, "a")
			operations := []string{"SET checkpoint step-7", "PUSH shards 1", "PUSH shards 2"}
			reserved := []string{"dfnode-", "tcpstore:", "tcpstore-", "xla:", "xla-", "torchrun/"}
			for _, prefix := range reserved {
				operations = append(operations, "SET "+prefix+"key v", "PUSH "+prefix+"queue v")
			}
			r.ok(errOf(r.run(operations...)))
			r.ok(r.AbortRendezvous(r.now, nil, ""))
			test.end(r)
			r.join("next")
			r.restart()
			r.same(r.Copy().Send(r.now, nil, "k", wire.TensorToProto(tensor.Scalar(int64(1)))), nil)
			if !test.kept {
				r.same(r.contents.wideStore.Size(), 0)
				return
			}
			r.same(keysOf(r.Job), []string{"checkpoint"})
			for _, prefix := range reserved {
				got, _ := r.run("POP " + prefix + "queue")
				r.same(got, `false "" 0`)
			}
			for _, step := range [][2]string{{"GET checkpoint", `true "step-7" 0`}, {"POP shards", `true "1" 2`}} {
				got, err := r.run(step[0])
				r.ok(err)
				r.same(got, step[1])
			}
		})
	}
}
