package barrier

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/dfnode/dfnode/internal/fault"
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
	if _, _, err := b.Insert(0, 0, in); err != nil {
		t.Fatal(err)
	}
}

var blob = tensor.Spec{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}

func TestATakeTooLargeToAnswerConsumesNothing(t *testing.T) {
	b, value := newBarrier(t, blob), tensor.Vector(make([]uint8, 15<<20))
	for i := range 5 {
		mustInsert(t, b, Insert{Keys: []string{fmt.Sprint(i)}, Values: []tensor.Tensor{value}})
	}
	take := func(request Take) Outcome {
		if _, err := b.Take(0, 1, request); err != nil {
			t.Fatal(err)
		}
		return b.Advance(0)[0]
	}
	if o := take(Take{Count: 5}); !fault.Limit.Has(o.Err) || b.Stats(0).Ready != 5 {
		t.Fatalf("got %v, leaving %d", o.Err, b.Stats(0).Ready)
	}
	if o := take(Take{Count: math.MaxInt64, Follow: true}); len(o.Tuples) != 4 {
		t.Fatalf("a flexible take got %d tuples, not the 4 that fit: %v", len(o.Tuples), o.Err)
	}
}

func TestNoTupleGrowsPastWhatAReplyHolds(t *testing.T) {
	b, value := newBarrier(t, blob, blob, blob), []tensor.Tensor{tensor.Vector(make([]uint8, 12<<20))}
	mustInsert(t, b, Insert{Component: 0, Keys: []string{"a"}, Values: value})
	mustInsert(t, b, Insert{Component: 1, Keys: []string{"a"}, Values: value})
	if _, _, err := b.Insert(0, 0, Insert{Component: 2, Keys: []string{"a"}, Values: value}); !fault.Limit.Has(err) {
		t.Fatalf("got %v", err)
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// heapRatios fills a barrier with tuples of two times 64 float32, and compares the live heap that
// takes with their payload and with the barrier's own estimate.
func heapRatios(t testing.TB, tuples int) (toPayload, toEstimate float64) {
	const batch, floats = 250, 64
	spec := tensor.Spec{DType: tensor.Float32, Shape: tensor.Shape{floats}}
	before, b := liveHeap(), newBarrier(t, spec, spec)
	for first := 0; first < tuples; first += batch {
		for component := range 2 {
			in := Insert{Component: component}
			for i := range batch {
				in.Keys, in.Values = append(in.Keys, fmt.Sprint("key-", first+i)), append(in.Values, tensor.Vector(make([]float32, floats)))
			}
			mustInsert(t, b, in)
		}
	}
	held := liveHeap() - before
	return held / float64(b.Stats(0).Ready*2*floats*4), held / float64(b.Size())
}

func TestTuplesTakeLessThanTwiceTheirPayload(t *testing.T) {
	if toPayload, toEstimate := heapRatios(t, 50_000); toPayload > 2 || math.Abs(toEstimate-1) > 0.2 {
		t.Fatalf("the heap is %.2f times the payload, and %.2f times the estimate", toPayload, toEstimate)
	}
}

func BenchmarkHeapOfAMillionTuples(b *testing.B) {
	for b.Loop() {
		toPayload, _ := heapRatios(b, 1_000_000)
		b.ReportMetric(toPayload, "heap/payload")
	}
}
