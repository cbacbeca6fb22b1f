package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/internal/testing/testport"
	"github.com/dfnode/dfnode/tensor"
)

// tamperedStream breaks when lose picks a response, which the client then never sees.
type tamperedStream struct {
	grpc.ClientStream
	lose func(*pb.StreamResponse) bool
}

func (s tamperedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if response, whole := message.(*pb.StreamResponse); err == nil && whole && s.lose(response) {
		return status.Error(codes.Unavailable, "the link is cut")
	}
	return err
}

func tamperedQueue(t *testing.T, nodes *testcluster.Cluster, lose func(*pb.StreamResponse) bool) *client.Barrier {
	c, err := client.New(nodes.Endpoints(), client.WithDialOptions(grpc.WithStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			stream, err := open(ctx, desc, conn, method, options...)
			return tamperedStream{stream, lose}, err
		})))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c.Barrier("queue")
}

// startQueue returns a cluster with a barrier whose keys are ready at once.
func startQueue(t *testing.T, size int) (context.Context, *testcluster.Cluster, *client.Barrier) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, size)
	queue, err := nodes.Client(t).CreateBarrier(ctx, "queue", []tensor.Spec{{DType: tensor.Bool}})
	if err != nil {
		t.Fatal(err)
	}
	return ctx, nodes, queue
}

func push(ctx context.Context, queue *client.Barrier, key string) error {
	return queue.Insert(ctx, 0, []string{key}, []tensor.Tensor{tensor.Scalar(true)})
}

func awaitQueue(ctx context.Context, t *testing.T, queue *client.Barrier, ready, waiting int) {
	t.Helper()
	testcluster.Until(t, fmt.Sprintf("%d are ready and %d wait", ready, waiting), func() bool {
		info, err := queue.Info(ctx)
		return err == nil && info.Ready == ready && info.WaitingTakes == waiting
	})
}

func TestCallsWhoseRepliesAreLostActOnce(t *testing.T) {
	ctx, nodes, queue := startQueue(t, 1)
	var responses atomic.Int64
	flaky := tamperedQueue(t, nodes, func(r *pb.StreamResponse) bool { return r.Leader == nil && responses.Add(1)%3 == 0 })
	var calls sync.WaitGroup
	taken := make([]string, 200)
	for worker := range 4 {
		calls.Go(func() {
			for i := worker; i < len(taken); i += 4 {
				err := push(ctx, flaky, fmt.Sprint(i))
				batch, takeErr := flaky.Take(ctx, 1)
				if err != nil || takeErr != nil {
					t.Error(err, takeErr)
					return
				}
				taken[i] = batch.Tuples[0].Key
			}
		})
	}
	calls.Wait()
	if slices.Sort(taken); len(slices.Compact(taken)) != 200 {
		t.Errorf("some key came twice: %v", taken)
	}
	awaitQueue(ctx, t, queue, 0, 0)
	// Confirmations were lost with the streams too; none may leave a reply behind.
	observer := nodes.Client(t)
	testcluster.Until(t, "only the empty barrier takes space", func() bool {
		info, _ := queue.Info(ctx)
		_, used, err := observer.Limits(ctx)
		return err == nil && used.StateBytes == info.Bytes
	})
}

func TestAnUnknownOutcomeIsResumed(t *testing.T) {
	for name, tookEffect := range map[string]bool{"with its tuples": true, "as a new call": false} {
		t.Run(name, func(t *testing.T) {
			ctx, nodes, queue := startQueue(t, 1)
			var cut atomic.Bool
			own := tamperedQueue(t, nodes, func(response *pb.StreamResponse) bool {
				return cut.Load() && (!tookEffect || len(response.GetWrites()) > 0) // it must still give its sign of life
			})
			impatient, cancel := context.WithCancel(ctx)
			failed := make(chan error)
			go func() { _, err := own.Take(impatient, 1); failed <- err }()
			awaitQueue(ctx, t, queue, 0, 1)
			cut.Store(true)
			if tookEffect {
				_ = push(ctx, queue, "first")
				awaitQueue(ctx, t, queue, 0, 0)
			}
			cancel()
			unknown := <-failed
			if !errors.Is(unknown, client.ErrOutcomeUnknown) || errors.Is(unknown, context.Canceled) {
				t.Fatalf("got %v", unknown)
			}
			if _, err := own.Take(client.Resume(ctx, unknown), 2); !errors.Is(err, client.ErrInvalid) {
				t.Fatalf("another call under the handle got %v", err)
			}
			cut.Store(false)
			awaitQueue(ctx, t, queue, 0, 0)
			if !tookEffect {
				_ = push(ctx, queue, "first")
			}
			_ = push(ctx, queue, "second")
			if batch, err := own.Take(client.Resume(ctx, unknown), 1); err != nil || batch.Tuples[0].Key != "first" {
				t.Fatalf("resumed as %v, %v", batch, err)
			}
			awaitQueue(ctx, t, queue, 1, 0)
		})
	}
}

func TestALiveWaitKeepsItsPlacePastTheAbsenceLimit(t *testing.T) {
	ctx, nodes, queue := startQueue(t, 1)
	var withdrawn atomic.Bool
	own := tamperedQueue(t, nodes, func(r *pb.StreamResponse) bool {
		withdrawn.Store(withdrawn.Load() || len(r.Writes) > 0 && r.Writes[0].Error != nil)
		return false
	})
	if batch, err := own.Take(ctx, 1, client.WithMaxWait(7*time.Second)); err != nil || len(batch.Tuples) > 0 || withdrawn.Load() {
		t.Fatalf("got %v, %v; withdrawn on the way: %v", batch, err, withdrawn.Load())
	}
	awaitQueue(ctx, t, queue, 0, 0)
}

func TestWithoutAQuorumACallSaysSoAndWhetherItMayHaveActed(t *testing.T) {
	ctx, nodes, queue := startQueue(t, 3)
	sent, cancel := context.WithCancel(ctx)
	failed := make(chan error)
	go func() { _, err := queue.Take(sent, 1); failed <- err }()
	awaitQueue(ctx, t, queue, 0, 1)
	nodes.Stop(0)
	nodes.Stop(1)

	var err error
	testcluster.Until(t, "the client has no leader", func() bool {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		_, err = queue.Info(brief)
		return errors.Is(err, client.ErrNoQuorum)
	})
	brief, stop := context.WithTimeout(ctx, 100*time.Millisecond)
	defer stop()
	err = push(brief, queue, "unsent")
	if !errors.Is(err, client.ErrNoQuorum) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, client.ErrOutcomeUnknown) ||
		status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "no effect") {
		t.Errorf("a call that was never sent got %v", err)
	}
	cancel()
	if err := <-failed; !errors.Is(err, client.ErrNoQuorum) || !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("a call that was sent got %v", err)
	}
	nodes.Restart(0)
	awaitQueue(ctx, t, queue, 0, 0)
}

func TestWithNoNodeACallIsUnreachable(t *testing.T) {
	t.Parallel()
	c, err := client.New([]string{fmt.Sprint("127.0.0.1:", testport.Block(t, 1))})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := push(ctx, c.Barrier("queue"), "a"); !errors.Is(err, client.ErrUnreachable) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
	if _, err := client.New([]string{"no-port"}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a bad endpoint got %v", err)
	}
}

func TestClosingAClientWithdrawsItsWaitsAndFreesItsID(t *testing.T) {
	ctx, nodes, queue := startQueue(t, 1)
	c, done := nodes.Client(t), make(chan error)
	go func() { _, err := c.Barrier("queue").Take(ctx, 1); done <- err }()
	awaitQueue(ctx, t, queue, 0, 1)
	if err := c.Close(); err != nil || !errors.Is(<-done, context.Canceled) {
		t.Fatal("the take was not cancelled", err)
	}
	observer := nodes.Client(t)
	testcluster.Until(t, "one caller is left", func() bool { _, used, _ := observer.Limits(ctx); return used.Callers == 1 && used.Waits == 0 })
	if err := push(ctx, c.Barrier("queue"), "a"); !errors.Is(err, context.Canceled) {
		t.Fatalf("a closed client's call got %v", err)
	}
}
