package barrier

import (
	"strconv"
	"testing"

	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/tensor"
)

// BenchmarkJoin measures the rules alone, for each tuple, with eight batches of 256 under way.
func BenchmarkJoin(b *testing.B) {
	const batch, producers = 256, 8
	spec := tensor.Spec{DType: tensor.Float32, Shape: tensor.Shape{64}}
	joined, values := newBarrier(b, spec, spec), make([]tensor.Tensor, batch)
	keys := make([]string, b.N+batch*producers)
	for i := range keys {
		keys[i], values[i%batch] = strconv.Itoa(i), tensor.Vector(make([]float32, 64))
	}
	b.ReportAllocs()
	b.ResetTimer()
	for first := 0; first < b.N; first += batch * producers {
		for i := range 2 * producers {
			mustInsert(b, joined, Insert{Keys: keys[first+i%producers*batch:][:batch], Columns: []Column{{i / producers, values}}})
		}
		if _, err := joined.Take(0, 1, Take{Count: batch * producers}); err != nil || len(joined.Advance(0, consume.Freely{}, Unlimited)) != 1 {
			b.Fatal("the take failed", err)
		}
	}
}
