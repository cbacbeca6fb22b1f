package crash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/tensor"
)

const (
	memoryCap  = 1 << 30
	floodValue = 256 << 10
	// floodKeys are overwritten in turn, so that the state stays small and only the queues can grow.
	floodKeys = 64
)

// flood sets values with plain RPCs, which no client library holds back.
type flood struct {
	b                       *testing.B
	conns                   []*grpc.ClientConn
	value                   []byte
	sent, stored, turnedOut atomic.Int64
}

func newFlood(b *testing.B, nodes *scratch.Cluster) *flood {
	f := &flood{b: b, value: make([]byte, floodValue)}
	for i := range 96 {
		conn, err := grpc.NewClient("passthrough:///"+nodes.Endpoints()[i%len(nodes.Nodes)], dial.Options()...)
		check(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		f.conns = append(f.conns, conn)
	}
	return f
}

func (f *flood) set() {
	n := f.sent.Add(1)
	ctx, cancel := context.WithTimeout(f.b.Context(), time.Minute)
	defer cancel()
	_, err := pb.NewStoreServiceClient(f.conns[int(n)%len(f.conns)]).SetKey(ctx, &pb.SetKeyRequest{
		Store: &pb.StoreID{Job: "flood"}, Key: strconv.FormatInt(n%floodKeys, 10), Value: f.value,
	})
	switch status.Code(err) {
	case codes.OK:
		f.stored.Add(1)
	case codes.ResourceExhausted:
		f.turnedOut.Add(1)
	default:
		f.b.Errorf("a call under overload failed with %v", err)
	}
}

// sustainable returns the calls a second that some dozens of callers get when each waits for its answer.
func (f *flood) sustainable(d time.Duration) float64 {
	var callers sync.WaitGroup
	start := time.Now()
	for range 64 {
		callers.Go(func() {
			for time.Since(start) < d {
				f.set()
			}
		})
	}
	callers.Wait()
	f.sent.Store(0)
	return float64(f.stored.Swap(0)) / time.Since(start).Seconds()
}

// offer starts calls at a rate, whether or not earlier ones have been answered.
func (f *flood) offer(perSecond float64, d time.Duration) {
	var calls sync.WaitGroup
	for start, begun := time.Now(), 0; begun < int(perSecond*d.Seconds()); time.Sleep(time.Millisecond) {
		for ; begun < int(perSecond*min(time.Since(start), d).Seconds()); begun++ {
			calls.Go(f.set)
		}
	}
	calls.Wait()
}

// fillState inserts until the cluster refuses.
func fillState(b *testing.B, c *client.Client) {
	barrier, err := c.CreateBarrier(b.Context(), "full", []tensor.Spec{{DType: tensor.Uint8, Shape: tensor.Shape{8 << 20}}})
	check(b, err)
	value, err := tensor.FromSlice(make([]uint8, 8<<20), 8<<20)
	check(b, err)
	for n := 0; err == nil; n++ {
		err = barrier.Insert(b.Context(), 0, []string{strconv.Itoa(n)}, []tensor.Tensor{value})
	}
	if !errors.Is(err, client.ErrLimit) {
		b.Fatal(err)
	}
	_, err = barrier.Take(b.Context(), 4) // room for the flood's keys
	check(b, err)
}

// ownMemory leaves out the mapped files, which the kernel takes back before it kills.
func ownMemory(node *localcluster.Node) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.PID()))
	found := regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.ParseInt(string(found[1]), 10, 64)
	return kib << 10
}

// BenchmarkOverload offers ten times what three nodes of 1 GiB sustain, with their state full.
func BenchmarkOverload(b *testing.B) {
	nodes := scratch.ForTest(b, 3, "--max-memory", strconv.Itoa(memoryCap))
	bystander := nodes.Client(b)
	fillState(b, bystander)
	f := newFlood(b, nodes)
	rate, term := f.sustainable(6*time.Second), highestTerm(b, bystander)

	flooded, end := context.WithCancel(b.Context())
	var watchers sync.WaitGroup
	var peak int64
	var slowest time.Duration
	watchers.Go(func() {
		for ; flooded.Err() == nil; time.Sleep(10 * time.Millisecond) {
			for _, node := range nodes.Nodes {
				peak = max(peak, ownMemory(node))
			}
		}
	})
	watchers.Go(func() {
		for ; flooded.Err() == nil; time.Sleep(50 * time.Millisecond) {
			start := time.Now()
			if _, err := bystander.Job("bystander").Store(0).Add(b.Context(), "n", 1); err != nil {
				b.Errorf("a small call failed with %v", err)
			}
			slowest = max(slowest, time.Since(start))
		}
	})
	start := time.Now()
	f.offer(10*rate, 10*time.Second)
	took := time.Since(start).Seconds()
	end()
	watchers.Wait()
	if peak > memoryCap || f.turnedOut.Load() == 0 {
		b.Errorf("a node took %d MiB, and %d calls were refused", peak>>20, f.turnedOut.Load())
	}
	b.ReportMetric(rate, "sustainable/s")
	b.ReportMetric(float64(f.sent.Load())/took, "answered/s")
	b.ReportMetric(float64(f.stored.Load())/took, "stored/s")
	b.ReportMetric(float64(peak>>20), "peak-MiB")
	b.ReportMetric(slowest.Seconds(), "slowest-small-call-s")
	b.ReportMetric(float64(highestTerm(b, bystander)-term), "elections")
	b.ReportMetric(0, "ns/op")
}
