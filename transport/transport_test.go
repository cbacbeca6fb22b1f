package transport_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func connect(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), text) {
		t.Fatalf("got %v, want %v saying %q", err, code, text)
	}
}

func createBytes(t *testing.T, barriers pb.BarrierServiceClient) {
	t.Helper()
	_, err := barriers.CreateBarrier(testcluster.Context(t), &pb.CreateBarrierRequest{
		Name: "b", Components: []*pb.TensorSpec{{Dtype: pb.DType_D_TYPE_UINT8}},
	})
	check(t, err)
}

func insertA() *pb.InsertRequest {
	return &pb.InsertRequest{Name: "b", Keys: []string{"a"}, Values: &pb.TensorBatch{Dtype: pb.DType_D_TYPE_UINT8, Shape: []int64{1}, Data: []byte{7}}}
}

func awaitTakes(t *testing.T, barriers pb.BarrierServiceClient, count int64) {
	t.Helper()
	testcluster.Until(t, "the takes in line are as expected", func() bool {
		response, err := barriers.GetBarrier(testcluster.Context(t), &pb.GetBarrierRequest{Name: "b"})
		check(t, err)
		return response.Barrier.WaitingTakes == count
	})
}

func TestAPlainWaitThroughAFollowerOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3)
	leader := nodes.Leader()
	barriers := pb.NewBarrierServiceClient(connect(t, nodes.Endpoints()[(leader+1)%3]))
	createBytes(t, barriers)
	taken := make(chan *pb.TakeResponse, 1)
	go func() {
		response, err := barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1})
		if err != nil {
			t.Error(err)
		}
		taken <- response
	}()
	awaitTakes(t, barriers, 1)
	nodes.Stop(leader)
	_, err := pb.NewBarrierServiceClient(connect(t, nodes.Endpoints()[(leader+2)%3])).Insert(ctx, insertA())
	check(t, err)
	if tuples := (<-taken).GetTuples(); !slices.Equal(tuples.GetKeys(), []string{"a"}) || string(tuples.Values[0].Data) != "\x07" {
		t.Fatalf("took %v", tuples)
	}
}

func TestAPlainWaitThatEndsConsumesNothing(t *testing.T) {
	t.Parallel()
	ctx := testcluster.Context(t)
	barriers := pb.NewBarrierServiceClient(connect(t, testcluster.Start(t, 1).Endpoints()[0]))
	createBytes(t, barriers)
	_, err := barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1, Timeout: durationpb.New(20 * time.Millisecond)})
	wantCode(t, err, codes.DeadlineExceeded, "0 ready")

	abandoned, hangUp := context.WithCancel(ctx)
	go func() { _, _ = barriers.Take(abandoned, &pb.TakeRequest{Name: "b", Count: 1}) }()
	awaitTakes(t, barriers, 1)
	hangUp()
	awaitTakes(t, barriers, 0)

	_, err = barriers.Insert(ctx, insertA())
	check(t, err)
	response, err := barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1})
	if err != nil || len(response.Tuples.Keys) != 1 {
		t.Fatalf("took %v, %v", response, err)
	}
}

func TestPlainErrorsCarryTheirCodeAndReason(t *testing.T) {
	t.Parallel()
	ctx := testcluster.Context(t)
	barriers := pb.NewBarrierServiceClient(connect(t, testcluster.Start(t, 1).Endpoints()[0]))
	createBytes(t, barriers)
	for _, size := range []int{18 << 20, 30 << 20} {
		request := insertA()
		request.Values.Data = make([]byte, size)
		_, err := barriers.Insert(ctx, request)
		wantCode(t, err, codes.ResourceExhausted, "")
	}
	_, err := barriers.CloseBarrier(ctx, &pb.CloseBarrierRequest{Name: "b"})
	check(t, err)
	if _, err = barriers.Insert(ctx, insertA()); !fault.Closed.Has(err) {
		t.Fatalf("got %v, want the reason CLOSED", err)
	}
}

func TestReflectionDescribesTheServices(t *testing.T) {
	t.Parallel()
	conn := connect(t, testcluster.Start(t, 1).Endpoints()[0])
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(testcluster.Context(t))
	check(t, err)
	ask := func(request *reflectionpb.ServerReflectionRequest) *reflectionpb.ServerReflectionResponse {
		check(t, stream.Send(request))
		response, err := stream.Recv()
		check(t, err)
		return response
	}
	var names []string
	for _, service := range ask(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}).GetListServicesResponse().GetService() {
		names = append(names, service.Name)
		file := ask(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.Name},
		})
		if file.GetFileDescriptorResponse() == nil {
			t.Errorf("%s has no description: %v", service.Name, file)
		}
	}
	for _, want := range []string{"dfnode.v1.BarrierService", "dfnode.v1.StreamService", "grpc.health.v1.Health"} {
		if !slices.Contains(names, want) {
			t.Errorf("%s is not among %v", want, names)
		}
	}
}

func TestHealthFollowsTheQuorum(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3)
	health := healthpb.NewHealthClient(connect(t, nodes.Endpoints()[0]))
	host, port, _ := net.SplitHostPort(nodes.Endpoints()[0])
	number, _ := strconv.Atoi(port)
	get := func(path string) int {
		response, err := http.Get("http://" + net.JoinHostPort(host, strconv.Itoa(number+3)) + path)
		check(t, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode
	}
	await := func(serving healthpb.HealthCheckResponse_ServingStatus, ready int) {
		testcluster.Until(t, "health is "+serving.String(), func() bool {
			response, err := health.Check(ctx, &healthpb.HealthCheckRequest{})
			check(t, err)
			return response.Status == serving && get("/readyz") == ready
		})
		if live := get("/livez"); live != http.StatusOK {
			t.Fatalf("/livez is %d", live)
		}
	}
	await(healthpb.HealthCheckResponse_SERVING, http.StatusOK)
	nodes.Stop(1)
	nodes.Stop(2)
	await(healthpb.HealthCheckResponse_NOT_SERVING, http.StatusServiceUnavailable)
	nodes.Restart(1)
	await(healthpb.HealthCheckResponse_SERVING, http.StatusOK)
}

func TestLeadershipMovesThroughAnyNodeAndReplicasHashAlike(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3, testcluster.Steady)
	follower := (nodes.Leader() + 1) % 3
	conn := connect(t, nodes.Endpoints()[follower])
	createBytes(t, pb.NewBarrierServiceClient(conn))
	_, err := pb.NewClusterServiceClient(conn).TransferLeader(ctx, &pb.TransferLeaderRequest{Id: "n" + strconv.Itoa(follower+1)})
	check(t, err)
	if leader := nodes.Leader(); leader != follower {
		t.Fatalf("node %d leads, not %d", leader, follower)
	}
	hashes, next := map[uint64][]string{}, uint64(0)
	testcluster.Until(t, "all three are hashed at one index", func() bool {
		clear(hashes)
		for _, address := range nodes.Endpoints() {
			response, err := pb.NewClusterServiceClient(connect(t, address)).HashState(ctx, &pb.HashStateRequest{MinIndex: next})
			check(t, err)
			hashes[response.Index], next = append(hashes[response.Index], response.Hash), response.Index
		}
		return len(hashes) == 1
	})
	if distinct := slices.Compact(hashes[next]); len(distinct) != 1 {
		t.Fatalf("the hashes differ: %v", distinct)
	}
}

func TestAReadIsServedBesideARefusedRegistration(t *testing.T) {
	t.Parallel()
	ctx, conn := testcluster.Context(t), connect(t, testcluster.Start(t, 1).Endpoints()[0])
	stream, err := pb.NewStreamServiceClient(conn).Stream(ctx)
	check(t, err)
	read := func(number uint64) []*pb.Call {
		return []*pb.Call{{Number: number, Method: pb.LimitService_GetLimits_FullMethodName}}
	}
	check(t, stream.Send(&pb.StreamRequest{Register: true, Writes: read(9), Reads: read(1)}))
	check(t, stream.Send(&pb.StreamRequest{Reads: read(2)}))
	for refused := false; ; {
		response, err := stream.Recv()
		check(t, err)
		if refused = refused || response.Error != nil; len(response.Reads) > 0 {
			if first := response.Reads[0].Number; !refused || first != 1 {
				t.Fatalf("refused: %t; the first read answered is number %d", refused, first)
			}
			return
		}
	}
}

func TestAPlainWaitOnAStoppingNodeIsUnavailable(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 1)
	barriers := pb.NewBarrierServiceClient(connect(t, nodes.Endpoints()[0]))
	createBytes(t, barriers)
	failed := make(chan error, 1)
	go func() { _, err := barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1}); failed <- err }()
	awaitTakes(t, barriers, 1)
	nodes.Stop(0)
	wantCode(t, <-failed, codes.Unavailable, "")
}
