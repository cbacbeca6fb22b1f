package collective

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// op reads "ACTION key value expected", where a dash is empty. An add adds 1.
func op(text string) *pb.StoreOperation {
	words := append(strings.Fields(text), "", "")
	field := func(i int) []byte { return []byte(strings.TrimSuffix(words[i], "-")) }
	return &pb.StoreOperation{Action: pb.StoreAction(pb.StoreAction_value["STORE_ACTION_"+words[0]]), Key: words[1], Value: field(2), Expected: field(3), Delta: 1}
}

func (r *rig) run(texts ...string) (string, error) {
	operations := make([]*pb.StoreOperation, len(texts))
	for i, text := range texts {
		operations[i] = op(text)
	}
	results, err := r.Update(r.now, nil, operations, 0)
	if err := r.settle(err); err != nil {
		return "", err
	}
	last := results[len(results)-1]
	return fmt.Sprintf("%v %q %d", last.Found, last.Value, last.Number), nil
}

func TestOperations(t *testing.T) {
	r := newRig(t, nil)
	for _, step := range [][2]string{
		{"COMPARE_AND_SET k new old", `false "" 0`},
		{"GET k", `false "" 0`},
		{"COMPARE_AND_SET k one -", `false "one" 1`},
		{"COMPARE_AND_SET k two -", `true "one" 0`},
		{"COMPARE_AND_SET k - one", `true "" 1`},
		{"EXPECT k - -", `true "" 0`},
		{"APPEND k/n 9223372036854775807", `false "" 19`},
		{"ADD k/n", `true "" -9223372036854775808`},
		{"ADD fresh", `false "" 1`},
		{"PUSH k a", `false "" 1`},
		{"PUSH k b", `true "" 2`},
		{"DELETE_PREFIX k", `true "" 2`},
		{"POP k", `true "a" 2`},
		{"POP k", `true "b" 1`},
		{"POP k", `false "" 0`},
		{"DELETE fresh", `true "" 1`},
	} {
		got, err := r.run(step[0])
		r.ok(err)
		r.same(step[0]+": "+got, step[0]+": "+step[1])
		r.restart()
	}
	r.same(r.contents.wideStore.Size(), 0)
}

func TestAFailedBatchChangesNothing(t *testing.T) {
	r := newRig(t, nil)
	r.ok(errOf(r.run("APPEND text a", "PUSH q 1")))
	before := saved(r.Job)
	for last, kind := range map[string]fault.Kind{
		"INSERT text x": fault.Exists, "ADD text": fault.Precondition, "EXPECT none": fault.Precondition, "NOTHING k": fault.Invalid,
		"SET " + strings.Repeat("k", kv.MaxKeyBytes+1): fault.Limit, "APPEND text " + strings.Repeat("v", kv.MaxValueBytes): fault.Limit,
	} {
		r.refused(errOf(r.run("APPEND text b", "POP q", "SET new v", last)), kind)
		r.same(saved(r.Job), before)
	}
}

func TestCopiesAppendApart(t *testing.T) {
	r := newRig(t, nil)
	r.ok(errOf(r.run("APPEND k a")))
	other := newRig(t, nil)
	other.Job = r.Copy()
	r.ok(errOf(r.run("APPEND k b")))
	r.ok(errOf(other.run("APPEND k c")))
	got, _ := r.run("GET k")
	r.same(got, `true "ab" 0`)
}

func TestReadsWaitForAllOrAnyKeys(t *testing.T) {
	r := newRig(t, nil)
	waitsOn := func(wait pb.WaitFor, orQueues bool, keys ...string) string {
		return topicOf(errOf(r.Get(&pb.GetKeysRequest{Keys: keys, WaitFor: wait, OrQueues: orQueues})))
	}
	r.same(waitsOn(pb.WaitFor_WAIT_FOR_ANY, false, "a", "q"), kv.KeyTopic("a")+" "+kv.KeyTopic("q"))
	r.ok(errOf(r.run("SET a -", "PUSH q 1")))
	r.same(waitsOn(pb.WaitFor_WAIT_FOR_ANY, false, "a", "q"), "")
	r.same(waitsOn(pb.WaitFor_WAIT_FOR_ALL, false, "a", "q"), kv.KeyTopic("q"))
	r.same(waitsOn(pb.WaitFor_WAIT_FOR_ALL, true, "a", "q"), "")
}

func TestAStoreWithoutTasksLastsADayFromItsLastWriteOrPassesToItsJob(t *testing.T) {
	r := newRig(t, sized(1, 1))
	r.ok(r.Set(r.now, nil, "k", nil))
	r.pass(roster.IdleLife - 1)
	r.ok(r.Set(r.now, nil, "k", nil))
	r.pass(roster.IdleLife - 1)
	joined := newRig(t, sized(1, 1))
	joined.Job, joined.now = r.Copy(), r.now
	joined.join("a")
	r.same(len(keysOf(joined.Job)), 1)
	r.pass(1)
	r.same(r.last.Spent, true)
}

func TestARendezvousKeyServesOnceUntilReset(t *testing.T) {
	r, sent := newRig(t, nil), &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Data: []byte{7}}
	r.refused(r.Send(0, nil, "k", &pb.Tensor{Dtype: pb.DType_D_TYPE_INT32}), fault.Invalid, "4 bytes")
	r.ok(errOf(r.Receive(0, 1, nil, "k", 0)))
	r.refused(errOf(r.Receive(0, 2, nil, "k", 0)), fault.Exists)
	r.says(r.giveUp(1), `"k"`)
	r.ok(errOf(r.Receive(0, 3, nil, "k", 0)))
	r.restart()
	r.ok(r.Send(0, nil, "k", sent))
	r.same(r.answers[3].Response.(*pb.ReceiveTensorResponse).Tensor.Data, sent.Data)
	r.refused(r.Send(0, nil, "k", sent), fault.Exists)

	r.ok(errOf(r.Receive(0, 4, nil, "other", 0)))
	r.ok(r.AbortRendezvous(0, nil, "step failed"))
	r.refused(r.answers[4].Err, fault.RendezvousAborted, "step failed")
	r.refused(r.Send(0, nil, "new", sent), fault.RendezvousAborted, "step failed")
	r.ok(r.ResetRendezvous(0, nil, ""))
	r.ok(r.Send(0, nil, "k", sent))
	received, _ := r.Receive(0, 5, nil, "k", 0)
	r.same(received.GetData(), sent.Data)
}
