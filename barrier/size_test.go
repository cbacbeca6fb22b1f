package barrier

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/tensor"
)

func newBarrier(t testing.TB, components ...tensor.Spec) *Barrier {
	t.Helper()
	b, err := New(Definition{Name: "b", Components: components})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func mustInsert(t testing.TB, b *Barrier, in Insert) {
	t.Helper()
	if _, _, err := b.Insert(0, 0, in, Unlimited); err != nil {
		t.Fatal(err)
	}
}

var blob = tensor.Spec{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}

func TestATakeTooLargeToAnswerConsumesNothing(t *testing.T) {
	b, value := newBarrier(t, blob), tensor.Vector(make([]uint8, 15<<20))
	for i := range 5 {
		mustInsert(t, b, Insert{Keys: []string{fmt.Sprint(i)}, Columns: []Column{{0, []tensor.Tensor{value}}}})
	}
	take := func(request Take) Outcome {
		if _, err := b.Take(0, 1, request); err != nil {
			t.Fatal(err)
		}
		return b.Advance(0, consume.Freely{}, Unlimited)[0]
	}
	if o := take(Take{Count: 5}); !fault.Limit.Has(o.Err) || b.Stats(0).Ready != 5 {
		t.Fatalf("got %v, leaving %d", o.Err, b.Stats(0).Ready)
	}
	if o := take(Take{Count: math.MaxInt64, Follow: true}); len(o.Taken) != 4 {
		t.Fatalf("a flexible take got %d tuples, not the 4 that fit: %v", len(o.Taken), o.Err)
	}
}

func TestNoTupleGrowsPastWhatAReplyHolds(t *testing.T) {
	b, value := newBarrier(t, blob, blob, blob), []tensor.Tensor{tensor.Vector(make([]uint8, 12<<20))}
	mustInsert(t, b, Insert{Keys: []string{"a"}, Columns: []Column{{0, value}}})
	mustInsert(t, b, Insert{Keys: []string{"a"}, Columns: []Column{{1, value}}})
	if _, _, err := b.Insert(0, 0, Insert{Keys: []string{"a"}, Columns: []Column{{2, value}}}, Unlimited); !fault.Limit.Has(err) {
		t.Fatalf("got %v", err)
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// heapRatios fills a barrier with tuples of two times 64 float32, in batches, and compares the live
// heap that takes with their payload and with the barrier's own estimate.
func heapRatios(t testing.TB, tuples, batch int) (toPayload, toEstimate float64) {
	before, b := liveHeap(), newBarrier(t, floats, floats)
	for first := 0; first < tuples; first += batch {
		mustInsert(t, b, numbered(0, first, batch))
		mustInsert(t, b, numbered(1, first, batch))
	}
	held := liveHeap() - before
	return held / float64(b.Stats(0).Ready*2*64*4), held / float64(b.Size())
}

var floats = tensor.Spec{DType: tensor.Float32, Shape: tensor.Shape{64}}

// numbered returns an insert whose values share a buffer, as those of a request do.
func numbered(component, first, count int) Insert {
	stacked, _ := tensor.FromSlice(make([]float32, count*64), count, 64)
	in := Insert{Columns: []Column{{Component: component}}}
	in.Columns[0].Values, _ = stacked.Unstack()
	for i := range count {
		in.Keys = append(in.Keys, fmt.Sprint("key-", first+i))
	}
	return in
}

func TestTuplesTakeLessThanTwiceTheirPayload(t *testing.T) {
	for _, batch := range []int{1, 256} {
		if toPayload, toEstimate := heapRatios(t, 30_000, batch); toPayload > 2 || toEstimate > 1.2 {
			t.Errorf("in batches of %d, the heap is %.2f times the payload, and %.2f times the estimate", batch, toPayload, toEstimate)
		}
	}
}

func TestAnOrphanDoesNotKeepItsRequestAlive(t *testing.T) {
	before, b := liveHeap(), newBarrier(t, floats, floats)
	for first := 0; first < 200_000; first += 1000 {
		mustInsert(t, b, numbered(0, first, 1000))
		mustInsert(t, b, numbered(1, first+1, 999))
		_, _ = b.Take(0, 1, Take{Count: 999})
		b.Advance(0, consume.Freely{}, Unlimited)
	}
	if held := liveHeap() - before; held > 1<<20 || b.Stats(0).Incomplete != 200 {
		t.Fatalf("%d orphans hold %.0f bytes", b.Stats(0).Incomplete, held)
	}
}

func BenchmarkHeapOfAMillionTuples(b *testing.B) {
	for _, batch := range []int{1, 256} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			for b.Loop() {
				toPayload, _ := heapRatios(b, 1_000_000, batch)
				b.ReportMetric(toPayload, "heap/payload")
			}
		})
	}
}

func TestAdmittingAnInsertCostsNothingForOthersWithItsKey(t *testing.T) {
	allocations := func(waiting int) float64 {
		b, ticket := newBarrier(t, blob), uint64(0)
		b.Options.Capacity = 1
		for range waiting {
			ticket++
			_, _, _ = b.Insert(0, ticket, Insert{Keys: []string{"same"}, Columns: []Column{{0, []tensor.Tensor{tensor.Vector([]uint8{1})}}}}, Unlimited)
		}
		return testing.AllocsPerRun(5, func() {
			ticket++
			if _, err := b.Take(0, ticket, Take{Count: 1}); err != nil || len(b.Advance(0, consume.Freely{}, Unlimited)) != 2 {
				t.Fatalf("a take did not let one insert in: %v", err)
			}
		})
	}
	if few, many := allocations(10), allocations(1000); many > 2*few {
		t.Fatalf("a take allocates %v times with 10 inserts waiting, and %v with 1000", few, many)
	}
}
