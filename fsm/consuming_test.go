package fsm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// source is a kind of thing to consume: how to set it up, supply one item of a size, ask for it, and destroy it.
type source struct {
	create  []proto.Message
	supply  func(size int) proto.Message
	consume func(maxReply int64) proto.Message
	destroy proto.Message
}

func blob(size int) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{int64(size)}, Data: make([]byte, size)}
}

func blobs(size int, keys ...string) *pb.InsertRequest {
	return &pb.InsertRequest{Name: "b", Keys: keys, Values: &pb.TensorBatch{
		Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{int64(len(keys)), int64(size)}, Data: make([]byte, size*len(keys)),
	}}
}

func blobBarrier() *pb.CreateBarrierRequest {
	return &pb.CreateBarrierRequest{
		Name: "b", Components: []*pb.TensorSpec{{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{-1}}}, Options: &pb.BarrierOptions{MaxDeliveries: 1},
	}
}

// waitedSources are those on which a call can wait, for items of a size.
func waitedSources(size int) map[string]source {
	barrier := func(take *pb.TakeRequest) source {
		return source{
			[]proto.Message{blobBarrier()}, func(size int) proto.Message { return blobs(size, "k") },
			func(limit int64) proto.Message {
				request := proto.CloneOf(take)
				request.Name, request.MaxReplyBytes = "b", limit
				return request
			}, &pb.DeleteBarrierRequest{Name: "b"},
		}
	}
	rendezvous := func(store *pb.StoreID, step string, destroy proto.Message, create ...proto.Message) source {
		return source{
			create, func(size int) proto.Message {
				return &pb.SendTensorRequest{Store: store, Step: step, Key: "k", Tensor: blob(size)}
			},
			func(limit int64) proto.Message {
				return &pb.ReceiveTensorRequest{Store: store, Step: step, Key: "k", MaxReplyBytes: limit}
			}, destroy,
		}
	}
	job := &pb.StoreID{Job: "j"}
	return map[string]source{
		"take":   barrier(&pb.TakeRequest{Count: 1}),
		"leased": barrier(&pb.TakeRequest{Count: 1, Lease: durationpb.New(time.Minute)}),
		"follow": barrier(&pb.TakeRequest{Count: 5, Follow: true, MaxWait: durationpb.New(0)}),
		"pop": {
			[]proto.Message{&pb.ReserveListRequest{Name: "l", Capacity: 9, Element: &pb.TensorSpec{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{int64(size)}}}},
			func(size int) proto.Message { return &pb.PushListRequest{Name: "l", Values: []*pb.Tensor{blob(size)}} },
			func(limit int64) proto.Message {
				return &pb.PopListRequest{Name: "l", Wait: true, MaxReplyBytes: limit}
			},
			&pb.DeleteListRequest{Name: "l"},
		},
		"receive in a job": rendezvous(job, "", &pb.ResetRendezvousRequest{Store: job}),
		"receive in a step": rendezvous(nil, "s", &pb.DeleteGraphRequest{Name: "s"},
			&pb.CreateGraphRequest{Name: "s", Nodes: []*pb.GraphNode{{Name: "n"}}}),
	}
}

// silentRig returns a rig whose callers sign only when told to, a caller that has made the objects, and another.
func silentRig(t *testing.T, create ...proto.Message) (r *rig, owner, other uint64) {
	r = newRig(t)
	r.silent = true
	owner, other = r.register(), r.register()
	for _, request := range create {
		r.do(owner, request)
	}
	return r, owner, other
}

func (r *rig) sign(caller uint64) {
	r.submit(&statepb.Submission{Caller: caller, Sign: r.asks[caller]})
}

func (r *rig) passOver(callers ...uint64) {
	r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Time: int64(r.now), Silent: callers})
}

func (r *rig) startPlain(caller uint64, request proto.Message) callID {
	r.sent[caller]++
	r.submit(&statepb.Submission{Caller: caller, Plain: true, Writes: []*pb.Call{newCall(r.sent[caller], request)}})
	return callID{caller, r.sent[caller]}
}

func (r *rig) received(id callID, size int) {
	r.t.Helper()
	if err := r.outcome(id, nil); err != nil || len(r.answers[id].Response) < size {
		r.t.Fatalf("call %v got %d bytes and %v, want an item of %d", id, len(r.answers[id].Response), err, size)
	}
}

func TestAWaitConsumesOnlyAfterASignOfLife(t *testing.T) {
	const size = 100
	endings := map[string]func(r *rig, s source, owner uint64, parked callID){
		"signs": func(r *rig, _ source, _ uint64, parked callID) {
			r.sign(parked.caller)
			r.received(parked, size)
		},
		"is asked again on a new stream": func(r *rig, s source, _ uint64, parked callID) {
			clear(r.asks)
			r.submit(&statepb.Submission{Caller: parked.caller, Writes: []*pb.Call{newCall(parked.number, s.consume(0))}})
			r.waits(parked)
			r.sign(parked.caller)
			r.received(parked, size)
		},
		"is passed over": func(r *rig, s source, owner uint64, parked callID) {
			r.passOver(parked.caller)
			r.fails(parked, fault.CallerAbsent, "")
			r.received(r.start(owner, s.consume(0)), size)
		},
		"stays absent": func(r *rig, s source, owner uint64, parked callID) {
			r.pass(absenceLimit)
			r.fails(parked, fault.CallerAbsent, "")
			r.received(r.start(owner, s.consume(0)), size)
		},
		"withdraws as it signs": func(r *rig, s source, owner uint64, parked callID) {
			r.submit(&statepb.Submission{Caller: parked.caller, Sign: r.asks[parked.caller], Writes: []*pb.Call{{Number: parked.number, Withdraw: true}}})
			r.fails(parked, fault.Withdrawn, "")
			r.received(r.start(owner, s.consume(0)), size)
		},
		"gets what would be destroyed": func(r *rig, s source, owner uint64, parked callID) {
			r.do(owner, s.destroy)
			r.received(parked, size)
		},
	}
	for name, s := range waitedSources(size) {
		for ending, end := range endings {
			t.Run(name+"/"+ending, func(t *testing.T) {
				r, owner, waiter := silentRig(t, s.create...)
				parked := r.start(waiter, s.consume(0))
				r.do(owner, s.supply(size))
				// Neither a ping nor the answer to an earlier ask shows that it lives now.
				r.pass(time.Second, waiter)
				r.submit(&statepb.Submission{Caller: waiter, Sign: r.asks[waiter] - 1})
				r.restart()
				r.waits(parked)
				end(r, s, owner, parked)
			})
		}
	}
}

func TestAtLevel1AWaitConsumesAtOnce(t *testing.T) {
	const size = 5 << 20
	for name, s := range waitedSources(size) {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, 1)
			r.silent = true
			id := r.register()
			for _, request := range s.create {
				r.do(id, request)
			}
			parked := r.start(id, s.consume(0))
			r.do(id, s.supply(size))
			r.received(parked, size)
		})
	}
}

func TestTakesThatTheTuplesCoverAreAskedTogetherAndServedInOrder(t *testing.T) {
	r, owner, first := silentRig(t, queueOf("q"))
	second, third := r.register(), r.register()
	take := &pb.TakeRequest{Name: "q", Count: 1}
	a, b, c := r.start(first, take), r.start(second, take), r.start(third, take)
	r.do(owner, insertInto("q", 0, "a", "b"))
	if r.asks[first] == 0 || r.asks[second] == 0 || r.asks[third] != 0 {
		t.Fatalf("asked %v, want the first two", r.asks)
	}
	r.sign(second)
	r.waits(b)
	r.sign(first)
	r.took(a, "a")
	r.took(b, "b")
	r.waits(c)
}

func TestASignThatWaitedBehindASilentCallerIsAskedForAgain(t *testing.T) {
	r, owner, dead := silentRig(t, queueOf("q"))
	r.start(dead, &pb.TakeRequest{Name: "q", Count: 1})
	behind := r.start(owner, &pb.TakeRequest{Name: "q", Count: 1})
	r.do(owner, insertInto("q", 0, "a", "b"))
	r.sign(owner)
	r.now += signLife
	r.passOver(dead)
	r.waits(behind)
	r.sign(owner)
	r.took(behind, "a")
}

func TestASignLapsesWithTheElementThatItWasFor(t *testing.T) {
	s := waitedSources(1)["pop"]
	r, owner, waiter := silentRig(t, s.create...)
	parked := r.start(waiter, s.consume(0))
	r.do(owner, s.supply(1))
	late := r.asks[waiter]
	r.do(owner, &pb.PopListRequest{Name: "l"})
	r.do(owner, s.supply(1))
	r.submit(&statepb.Submission{Caller: waiter, Sign: late})
	r.waits(parked)
	r.sign(waiter)
	r.received(parked, 1)
}

func TestTakesThatFindTheirTuplesAreNotAsked(t *testing.T) {
	r, owner, waiter := silentRig(t, queueOf("q"))
	ahead := r.start(waiter, &pb.TakeRequest{Name: "q", Count: 1})
	r.do(owner, insertInto("q", 0, "a", "b", "c", "d"))
	hurried := r.start(owner, &pb.TakeRequest{Name: "q", Count: 1, Timeout: durationpb.New(1)})
	r.pass(signLife / 2)
	behind := r.start(owner, &pb.TakeRequest{Name: "q", Count: 1, MaxWait: durationpb.New(0)})
	r.sign(waiter)
	r.took(ahead, "a")
	r.took(hurried, "b")
	r.took(behind, "c")
	r.took(r.start(owner, &pb.TakeRequest{Name: "q", Count: 1}), "d")
	if r.asks[owner] != 0 {
		t.Fatal("the caller was asked")
	}
}

func TestATakeBehindASilentCallerStillTimesOut(t *testing.T) {
	r, owner, dead := silentRig(t, queueOf("q"))
	r.start(dead, &pb.TakeRequest{Name: "q", Count: 1})
	r.do(owner, insertInto("q", 0, "a", "b"))
	behind := r.start(owner, &pb.TakeRequest{Name: "q", Count: 1, Timeout: durationpb.New(time.Second)})
	r.pass(time.Second + signLife)
	r.fails(behind, fault.Timeout, "took nothing")
}

func TestALongestWaitThatEndsDuringAnAskGetsWhatIsLeft(t *testing.T) {
	r, owner, waiter := silentRig(t, queueOf("q"))
	take := &pb.TakeRequest{Name: "q", Count: 5, MaxWait: durationpb.New(time.Second)}
	first, second := r.start(waiter, take), r.start(owner, take)
	r.do(owner, insertInto("q", 0, "a"))
	r.pass(time.Second)
	r.restart()
	r.sign(waiter)
	r.took(first, "a")
	r.took(second)
}

func TestALineLongerThanTheWindowIsServedWhole(t *testing.T) {
	r := newRig(t)
	id := r.register()
	r.do(id, queueOf("q"))
	var takes []callID
	var keys []string
	for i := range 2*consume.Window + 1 {
		takes, keys = append(takes, r.start(id, &pb.TakeRequest{Name: "q", Count: 1})), append(keys, fmt.Sprintf("%04d", i))
	}
	r.do(id, insertInto("q", 0, keys...))
	for i, take := range takes {
		r.took(take, keys[i])
	}
}

func TestAPlainCallConsumesNothingThatItCouldNotReceive(t *testing.T) {
	const size = int(consume.PlainLimit)
	store := &pb.StoreID{Job: "j"}
	sources := waitedSources(size)
	refuses := func(r *rig, s source, id callID) {
		r.t.Helper()
		r.fails(id, fault.Limit, "max_reply_bytes")
		r.fails(r.start(id.caller, s.consume(int64(size))), fault.Limit, "max_reply_bytes")
		r.fails(r.start(id.caller, s.consume(-1)), fault.Invalid, "max_reply_bytes")
		r.received(r.startPlain(id.caller, s.consume(int64(size)+200)), size)
	}
	for name, s := range sources {
		t.Run(name+"/parked", func(t *testing.T) {
			r, owner, node := silentRig(t, s.create...)
			parked := r.startPlain(node, s.consume(0))
			r.restart()
			r.do(owner, s.supply(size))
			r.sign(node)
			refuses(r, s, parked)
		})
	}
	sources["queue"] = source{
		supply: func(size int) proto.Message {
			return &pb.UpdateStoreRequest{Store: store, Operations: []*pb.StoreOperation{{Action: pb.StoreAction_STORE_ACTION_PUSH, Value: make([]byte, size)}}}
		},
		consume: func(limit int64) proto.Message {
			return &pb.UpdateStoreRequest{Store: store, MaxReplyBytes: limit, Operations: []*pb.StoreOperation{{Action: pb.StoreAction_STORE_ACTION_POP}}}
		},
	}
	sources["get and delete"] = source{
		supply: func(size int) proto.Message { return &pb.SetKeyRequest{Store: store, Value: make([]byte, size)} },
		consume: func(limit int64) proto.Message {
			return &pb.UpdateStoreRequest{Store: store, MaxReplyBytes: limit, Operations: []*pb.StoreOperation{
				{Action: pb.StoreAction_STORE_ACTION_GET}, {Action: pb.StoreAction_STORE_ACTION_DELETE},
			}}
		},
	}
	for name, s := range sources {
		t.Run(name+"/at once", func(t *testing.T) {
			r, owner, node := silentRig(t, s.create...)
			r.do(owner, s.supply(size))
			refuses(r, s, r.startPlain(node, s.consume(0)))
		})
	}
	t.Run("set aside", func(t *testing.T) {
		r, owner, node := silentRig(t, blobBarrier(), blobs(size, "k"), sources["leased"].consume(0))
		r.pass(time.Minute, owner)
		s := source{consume: func(limit int64) proto.Message {
			return &pb.TakeSetAsideRequest{Name: "b", Count: 1, MaxReplyBytes: limit}
		}}
		refuses(r, s, r.startPlain(node, s.consume(0)))
	})
}

func TestATakeThatAcceptsFewerFillsTheReplyThatItCanReceive(t *testing.T) {
	var keys []string
	for i := range 3000 {
		keys = append(keys, fmt.Sprint(strings.Repeat("k", i%200), i))
	}
	r, _, node := silentRig(t, blobBarrier(), blobs(130, keys...))
	for _, limit := range []int{500, 20_000, 300_000} {
		id := r.start(node, &pb.TakeRequest{Name: "b", Count: 3000, MaxWait: durationpb.New(0), MaxReplyBytes: int64(limit)})
		if size := len(r.answers[id].Response); size > limit || size < limit-410 {
			t.Errorf("a reply of %d bytes under a limit of %d", size, limit)
		}
	}
}

func TestAPlainTakeThatCapsItsBytesHighCanReceiveThem(t *testing.T) {
	r, _, node := silentRig(t, blobBarrier(), blobs(3<<20, "a", "b"))
	r.took(r.startPlain(node, &pb.TakeRequest{Name: "b", Count: 2, MaxBytes: 8 << 20}), "a", "b")
}
