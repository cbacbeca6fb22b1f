package wire

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func TestAFloodOfEmptyCallsIsRefusedUndecoded(t *testing.T) {
	one, _ := proto.Marshal(&pb.StreamRequest{Writes: []*pb.Call{{}}})
	var request pb.StreamRequest
	err := Codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(bytes.Repeat(one, MaxFields+1))}, &request)
	if !fault.Limit.Has(err) || len(request.Writes) > 0 {
		t.Fatalf("got %v, and decoded %d calls", err, len(request.Writes))
	}
}

func FuzzScanFields(f *testing.F) {
	seed, _ := proto.Marshal(&pb.CreateBarrierRequest{
		Name: "b", Components: []*pb.TensorSpec{{Shape: []int64{2}}}, Options: &pb.BarrierOptions{Capacity: 1},
	})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var request pb.CreateBarrierRequest
		_, _ = ScanAtLevel(request.ProtoReflect().Descriptor(), encoded, 1)
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, &request) != nil {
			return
		}
		known, _ := proto.Marshal(&request)
		if need, _ := ScanAtLevel(request.ProtoReflect().Descriptor(), known, 1); need.Level == UnknownLevel {
			t.Fatalf("found an unknown field in %v", &request)
		}
	})
}
