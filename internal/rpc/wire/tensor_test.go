package wire

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

func raggedRows(t testing.TB) []tensor.Tensor {
	var rows []tensor.Tensor
	for _, texts := range [][]string{{"a", "bc", "", "d"}, {}, {"e", "f"}} {
		row, err := tensor.FromSlice(texts, len(texts)/2, 2)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

func TestOnlyTheDimensionsThatDifferVary(t *testing.T) {
	batch, err := Pack(raggedRows(t))
	if err != nil || !slices.Equal(batch.Shape, []int64{3, -1, 2}) || !slices.Equal(batch.VaryingSizes, []int64{2, 0, 1}) {
		t.Fatalf("got %v, %v", batch, err)
	}
	if back, err := Unpack(batch, 3); !slices.EqualFunc(back, raggedRows(t), tensor.Tensor.Equal) {
		t.Fatalf("got %v, %v", back, err)
	}
}

func TestABatchHasOneTypeAndRank(t *testing.T) {
	for _, other := range []tensor.Tensor{tensor.Scalar[int16](1), tensor.Vector([]int8{1}), {}} {
		if _, err := Pack([]tensor.Tensor{tensor.Scalar[int8](1), other}); !fault.Invalid.Has(err) {
			t.Errorf("with %v: got %v", other, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	batch, _ := Pack(raggedRows(f))
	seed, _ := proto.Marshal(batch)
	f.Add(seed, uint8(3))
	f.Fuzz(func(t *testing.T, encoded []byte, count uint8) {
		var batch pb.TensorBatch
		_ = proto.Unmarshal(encoded, &batch)
		values, err := Unpack(&batch, int(count))
		if err != nil {
			return
		}
		packed, err := Pack(values)
		if again, _ := Unpack(packed, int(count)); err != nil || !slices.EqualFunc(again, values, tensor.Tensor.Equal) {
			t.Fatalf("%v does not survive packing: %v", &batch, err)
		}
	})
}
