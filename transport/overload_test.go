package transport_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// leastMemory gives a node 32 MiB for queued requests, and as much for replies.
func leastMemory(c *cluster.Config) { c.MaxMemory = memory.Least }

func openStream(ctx context.Context, conn *grpc.ClientConn) (pb.StreamService_StreamClient, error) {
	stream, err := pb.NewStreamServiceClient(conn).Stream(ctx)
	if err == nil {
		_, err = stream.Recv()
	}
	return stream, err
}

func TestStreamsPastTheLimitAreRefusedUntilOneEnds(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1, func(c *cluster.Config) { c.MaxStreams = 2 })
	ctx, conn := testcluster.Context(t), connect(t, nodes.Endpoints()[0])
	held, hangUp := context.WithCancel(ctx)
	defer hangUp()
	watchHealth := func() error {
		watch, err := healthpb.NewHealthClient(conn).Watch(ctx, &healthpb.HealthCheckRequest{})
		check(t, err)
		_, err = watch.Recv()
		return err
	}
	for range 1024 { // they take no room from streams or operators
		check(t, watchHealth())
	}
	wantCode(t, watchHealth(), codes.ResourceExhausted, "health calls")
	for range 2 {
		testcluster.Until(t, "a stream opens", func() bool { _, err := openStream(held, conn); return err == nil })
	}
	_, err := openStream(ctx, conn)
	wantCode(t, err, codes.ResourceExhausted, "--max-streams")
	_, err = pb.NewLimitServiceClient(conn).GetLimits(ctx, &pb.GetLimitsRequest{})
	wantCode(t, err, codes.ResourceExhausted, "--max-streams")
	_, err = pb.NewClusterServiceClient(conn).Status(ctx, &pb.StatusRequest{})
	check(t, err)

	store := nodes.Client(t).Job("j").Store(0)
	testcluster.Until(t, "the Go client names the limit", func() bool {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		err := store.Set(brief, "k", nil)
		return errors.Is(err, client.ErrLimit) && strings.Contains(err.Error(), "--max-streams")
	})
	hangUp()
	check(t, store.Set(ctx, "k", nil))
}

// stallingConn stops for good once it has written so many bytes.
type stallingConn struct {
	net.Conn
	left  int
	ended <-chan struct{}
}

func (c *stallingConn) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		<-c.ended
		_ = c.Close()
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

// stallRequests sends large requests, of which only 14 MiB ever arrive, until ctx ends.
func stallRequests(ctx context.Context, t *testing.T, address string, count int) <-chan error {
	t.Helper()
	bulky := &pb.InsertRequest{Name: "absent", Values: &pb.TensorBatch{Data: make([]byte, 16<<20)}}
	outcomes := make(chan error, count)
	for range count {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(dialing context.Context, address string) (net.Conn, error) {
				raw, err := new(net.Dialer).DialContext(dialing, "tcp", address)
				return &stallingConn{raw, 14 << 20, ctx.Done()}, err
			}))
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		go func() {
			_, err := pb.NewBarrierServiceClient(conn).Insert(ctx, bulky)
			outcomes <- err
		}()
	}
	return outcomes
}

func TestRequestsPastTheQueuedBytesAreRefusedAndSmallOnesServed(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1, leastMemory)
	ctx, address := testcluster.Context(t), nodes.Endpoints()[0]
	// Three of these are more than the node takes.
	sending, hangUp := context.WithCancel(ctx)
	defer hangUp()
	outcomes := stallRequests(sending, t, address, 3)
	wantCode(t, <-outcomes, codes.ResourceExhausted, "bytes of queued requests")
	store := nodes.Client(t).Job("j").Store(0)
	check(t, store.Set(ctx, "small", []byte("fits")))

	// The Go client is shed too, and tries again by itself.
	stored := make(chan error, 1)
	go func() { stored <- store.Set(ctx, "large", make([]byte, 16<<20)) }()
	hangUp()
	check(t, <-stored)
}

func TestClientsThatStopReadingHoldUpNobody(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1, leastMemory)
	ctx, store := testcluster.Context(t), nodes.Client(t).Job("j").Store(0)
	check(t, store.Set(ctx, "k", make([]byte, 4<<20)))
	get, err := proto.Marshal(&pb.GetKeysRequest{Store: &pb.StoreID{Job: "j"}, Keys: []string{"k"}})
	check(t, err)
	var greedy pb.StreamRequest
	for number := range uint64(1000) {
		greedy.Reads = append(greedy.Reads, &pb.Call{Number: number + 1, Method: pb.StoreService_GetKeys_FullMethodName, Request: get})
	}
	var deaf []pb.StreamService_StreamClient
	for range 12 { // each asks for 4 GiB, and holds more than a twelfth of the limit
		conn, err := grpc.NewClient("passthrough:///"+nodes.Endpoints()[0], grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(8<<20)))
		check(t, err)
		defer conn.Close()
		stream, err := openStream(ctx, conn)
		check(t, err)
		check(t, stream.Send(&greedy))
		deaf = append(deaf, stream)
	}
	// One client's reads are many times the limit, and all are answered.
	var reads errgroup.Group
	for range 24 {
		reads.Go(func() error {
			value, err := store.Get(ctx, "k")
			if err == nil && len(value) != 4<<20 {
				err = fmt.Errorf("read %d bytes", len(value))
			}
			return err
		})
	}
	check(t, reads.Wait())
	for _, stream := range deaf {
		if _, err := stream.Recv(); err != nil {
			return
		}
	}
	t.Error("none of the clients that stopped reading was dropped")
}

func TestTheStateStaysWithinWhatTheLeadersMemoryAllows(t *testing.T) {
	nodes := testcluster.Start(t, 1, leastMemory)
	ctx, store, value := testcluster.Context(t), nodes.Client(t).Job("j").Store(0), make([]byte, 16<<20)
	for key := range 7 {
		check(t, store.Set(ctx, fmt.Sprint(key), value))
	}
	if err := store.Set(ctx, "last", value); !errors.Is(err, client.ErrLimit) || !strings.Contains(err.Error(), "--max-memory") {
		t.Fatalf("a write past 128 MiB gave %v", err)
	}
	_, err := store.Delete(ctx, "0")
	check(t, err)
	check(t, store.Set(ctx, "last", value))
}
