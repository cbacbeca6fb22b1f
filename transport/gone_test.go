package transport_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// taker is a client of the stream with one take in line. It pings, and answers no ask by itself.
type taker struct {
	stream pb.StreamService_StreamClient
	caller uint64
	hangUp func()
}

func takeRequest(t *testing.T, caller uint64, signs bool) *pb.StreamRequest {
	request, err := proto.Marshal(&pb.TakeRequest{Name: "b", Count: 1})
	check(t, err)
	return &pb.StreamRequest{Caller: caller, Signs: signs, Writes: []*pb.Call{{Number: 1, Method: pb.BarrierService_Take_FullMethodName, Request: request}}}
}

// parkTaker registers, unless it is given a caller ID.
func parkTaker(t *testing.T, address string, caller uint64, signs bool) *taker {
	t.Helper()
	ctx, hangUp := context.WithCancel(testcluster.Context(t))
	t.Cleanup(hangUp)
	k := &taker{caller: caller, hangUp: hangUp}
	testcluster.Until(t, "a leader greets", func() bool {
		var err error
		if k.stream, err = pb.NewStreamServiceClient(connect(t, address)).Stream(ctx); err == nil {
			_, err = k.stream.Recv()
		}
		return err == nil
	})
	if caller == 0 {
		check(t, k.stream.Send(&pb.StreamRequest{Register: true}))
		k.caller = k.await(t, func(r *pb.StreamResponse) bool { return r.Caller != 0 }).Caller
	}
	check(t, k.stream.Send(takeRequest(t, k.caller, signs)))
	return k
}

func (k *taker) keepPinging() {
	go func() {
		for k.stream.Send(&pb.StreamRequest{Caller: k.caller, Ping: true}) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
}

func (k *taker) await(t *testing.T, wanted func(*pb.StreamResponse) bool) *pb.StreamResponse {
	t.Helper()
	for {
		response, err := k.stream.Recv()
		if check(t, err); wanted(response) {
			return response
		}
	}
}

func (k *taker) reply(t *testing.T) *pb.Reply {
	t.Helper()
	return k.await(t, func(r *pb.StreamResponse) bool { return len(r.Writes) > 0 }).Writes[0]
}

func TestATakerThatIsGoneConsumesNothingAndTheNextIsServed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signs bool
		leave func(*taker)
	}{
		"closed":                  {true, func(k *taker) { k.hangUp() }},
		"silent":                  {true, func(*taker) {}},
		"pings, but hears no ask": {true, (*taker).keepPinging},
		"gives no signs, closed":  {false, func(k *taker) { k.hangUp() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3, testcluster.Steady)
			follower := nodes.Endpoints()[(nodes.Leader()+1)%3]
			barriers := pb.NewBarrierServiceClient(connect(t, follower))
			createBytes(t, barriers)
			gone := parkTaker(t, follower, 0, c.signs)
			awaitTakes(t, barriers, 1)
			c.leave(gone)
			taken := make(chan error, 1)
			go func() {
				_, err := nodes.Client(t).Barrier("b").Take(ctx, 1)
				taken <- err
			}()
			awaitTakes(t, barriers, 2)
			_, err := barriers.Insert(ctx, insertA())
			check(t, err)
			check(t, <-taken)
		})
	}
}

func TestAClientThatGivesNoSignsIsServedWhileItsStreamIsOpen(t *testing.T) {
	t.Parallel()
	address := testcluster.Start(t, 1).Endpoints()[0]
	barriers := pb.NewBarrierServiceClient(connect(t, address))
	createBytes(t, barriers)
	old := parkTaker(t, address, 0, false)
	old.keepPinging()
	awaitTakes(t, barriers, 1)
	_, err := barriers.Insert(testcluster.Context(t), insertA())
	check(t, err)
	if reply := old.reply(t); reply.Error != nil {
		t.Fatal(reply.Error)
	}
}

func TestATakeThatWasAskedKeepsItsPlaceAcrossALostLeader(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3)
	leader := nodes.Leader()
	follower := nodes.Endpoints()[(leader+1)%3]
	barriers := pb.NewBarrierServiceClient(connect(t, follower))
	createBytes(t, barriers)
	first := parkTaker(t, follower, 0, true)
	awaitTakes(t, barriers, 1)
	go func() { _, _ = barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1}) }()
	awaitTakes(t, barriers, 2)
	nodes.Stop(leader)
	_, err := barriers.Insert(ctx, insertA())
	check(t, err)

	first = parkTaker(t, follower, first.caller, true)
	ask := first.await(t, func(r *pb.StreamResponse) bool { return r.Ask != 0 || len(r.Writes) > 0 }).Ask
	if ask == 0 {
		t.Fatal("the take ended without an ask")
	}
	check(t, first.stream.Send(&pb.StreamRequest{Caller: first.caller, Sign: ask}))
	if reply := first.reply(t); reply.Error != nil {
		t.Fatal(reply.Error)
	}
}

func TestAPlainTakeOver4MiBMustSayThatItCanReceiveIt(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3)
	barriers := pb.NewBarrierServiceClient(connect(t, nodes.Endpoints()[(nodes.Leader()+1)%3]))
	_, err := barriers.CreateBarrier(ctx, &pb.CreateBarrierRequest{Name: "b", Components: []*pb.TensorSpec{{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{-1}}}})
	check(t, err)
	insert := func(size int64) {
		_, err := barriers.Insert(ctx, &pb.InsertRequest{
			Name: "b", Keys: []string{"a"}, Values: &pb.TensorBatch{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{1, size}, Data: make([]byte, size)},
		})
		check(t, err)
	}
	insert(4<<20 - 100)
	_, err = barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1})
	check(t, err)
	insert(4 << 20)
	_, err = barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1})
	wantCode(t, err, codes.ResourceExhausted, "max_reply_bytes")
	_, err = barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1, MaxReplyBytes: 5 << 20}, grpc.MaxCallRecvMsgSize(5<<20))
	check(t, err)
}
