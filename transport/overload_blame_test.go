package transport_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func sample(t *testing.T, address, series string) float64 {
	t.Helper()
	_, body := fetch(t, address, "/metrics")
	_, rest, _ := strings.Cut(body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return value
}

func awaitGauge(t *testing.T, address, name string, least, most float64) {
	t.Helper()
	var value float64
	defer func() {
		if t.Failed() {
			t.Logf("%s was last %.0f", name, value)
		}
	}()
	testcluster.Until(t, name+" is within its bounds", func() bool {
		value = sample(t, address, name)
		return least <= value && value <= most
	})
}

// connectNarrowly takes no more than 64 KiB of a reply that nobody reads.
func connectNarrowly(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32<<20)))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func getKey(key string) *pb.GetKeysRequest {
	return &pb.GetKeysRequest{Store: &pb.StoreID{Job: "j"}, Keys: []string{key}}
}

func readsOf(t *testing.T, keys ...string) *pb.StreamRequest {
	t.Helper()
	request := &pb.StreamRequest{}
	for i, key := range keys {
		get, err := proto.Marshal(getKey(key))
		check(t, err)
		request.Reads = append(request.Reads, &pb.Call{Number: uint64(i + 1), Method: pb.StoreService_GetKeys_FullMethodName, Request: get})
	}
	return request
}

func TestOverloadEndsOnlyTheForwardedStreamThatCausesIt(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 2, leastMemory, testcluster.Steady)
	ctx, leader, follower := testcluster.Context(t), nodes.Endpoints()[nodes.Leader()], nodes.Endpoints()[1-nodes.Leader()]
	store := nodes.Client(t, 1-nodes.Leader()).Job("j").Store(0)
	check(t, store.Set(ctx, "medium", make([]byte, 256<<10)))
	check(t, store.Set(ctx, "large", make([]byte, 16<<20)))
	open := func(ctx context.Context) pb.StreamService_StreamClient {
		stream, err := openStream(ctx, connectNarrowly(t, follower))
		check(t, err)
		return stream
	}
	bystander := open(ctx)
	wantServed := func() {
		t.Helper()
		_ = bystander.Send(readsOf(t, "absent")) // Recv has the error
		_, err := bystander.Recv()
		check(t, err)
	}

	sending, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stallRequests(sending, t, leader, 2)
	awaitGauge(t, leader, "dfnode_request_bytes", 25<<20, 28<<20) // a window of each may arrive before it is counted
	bulky := open(ctx)
	check(t, bulky.Send(readsOf(t, strings.Repeat("k", 16<<20))))
	response, err := bulky.Recv()
	for err == nil && len(response.Reads) == 0 { // it is told of its request's progress
		response, err = bulky.Recv()
	}
	wantCode(t, err, codes.ResourceExhausted, "bytes of queued requests")
	wantServed()
	hangUp()
	awaitGauge(t, leader, "dfnode_request_bytes", 0, 0)

	// The medium replies stop the follower's reading, so the large ones stay at the leader.
	const refusals = `dfnode_overload_refusals_total{stage="admission"}`
	before := sample(t, leader, refusals)
	var deaf []pb.StreamService_StreamClient
	for range 3 {
		deaf = append(deaf, open(ctx))
		check(t, deaf[len(deaf)-1].Send(readsOf(t, "medium", "medium", "large")))
	}
	testcluster.Until(t, "the leader drops a stream that does not read", func() bool {
		_, err := store.Get(ctx, "large")
		check(t, err)
		return sample(t, leader, refusals) > before
	})
	wantServed()
	dropped := 0
	for _, stream := range deaf {
		for replies := 0; replies < 3; {
			response, err := stream.Recv()
			if err != nil {
				wantCode(t, err, codes.ResourceExhausted, "bytes of unread replies")
				dropped++
				break
			}
			replies += len(response.Reads)
		}
	}
	if dropped == 0 {
		t.Error("no stream was told why it was dropped")
	}
	awaitGauge(t, leader, "dfnode_reply_bytes", 0, 0)
}

func TestAReplyStopsCountingWhenItsCallIsCancelled(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1, leastMemory)
	ctx, address := testcluster.Context(t), nodes.Endpoints()[0]
	check(t, nodes.Client(t).Job("j").Store(0).Set(ctx, "k", make([]byte, 4<<20)))
	conn := connectNarrowly(t, address)
	ask := func(method string, request proto.Message, options ...grpc.CallOption) (cancel func()) {
		asking, cancel := context.WithCancel(ctx)
		call, err := conn.NewStream(asking, &grpc.StreamDesc{ClientStreams: method == pb.StreamService_Stream_FullMethodName}, method, options...)
		check(t, err)
		check(t, call.SendMsg(request))
		return cancel
	}
	update := &pb.UpdateStoreRequest{Store: &pb.StoreID{Job: "j"}, Operations: []*pb.StoreOperation{{Action: pb.StoreAction_STORE_ACTION_GET, Key: "k"}}}
	cancels := []func(){
		ask(pb.StoreService_GetKeys_FullMethodName, getKey("k")),
		ask(pb.StoreService_GetKeys_FullMethodName, getKey("k"), grpc.UseCompressor(gzip.Name)),
		ask(pb.StoreService_UpdateStore_FullMethodName, update),
		ask(pb.StreamService_Stream_FullMethodName, readsOf(t, "k")),
	}
	for i, cancel := range cancels { // the others stay counted
		all := float64((len(cancels) - i) * 4 << 20)
		awaitGauge(t, address, "dfnode_reply_bytes", all-1<<20, all+1<<10)
		cancel()
	}
	awaitGauge(t, address, "dfnode_reply_bytes", 0, 0)
}
