package fsm

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

func randomBarrierWrite(s *script) proto.Message {
	name := pick(s, "a", "a", "a", "b")
	if _, _, err := barrierKind.Get(s.reference.state, name); err != nil || s.chance(1) {
		return &pb.CreateBarrierRequest{
			Name:       name,
			Components: []*pb.TensorSpec{{Dtype: pb.DType_D_TYPE_STRING}, {Dtype: pb.DType_D_TYPE_INT16, Shape: []int64{-1}}},
			Options: &pb.BarrierOptions{
				Capacity: pick[int64](s, 0, 3), MaxIncomplete: pick[int64](s, 0, 6), MaxDeliveries: pick[int64](s, 0, 1, 2),
				IncompleteTtl: s.seconds(50, 9), DuplicateWindow: s.seconds(50, 9),
			},
		}
	}
	switch roll := s.IntN(100); {
	case roll < 50:
		return randomInsert(s, name)
	case roll < 75:
		return &pb.TakeRequest{
			Name: name, Count: int64(s.IntN(5) - 1), AllowSmallBatch: s.chance(30), Follow: s.chance(20), MaxBytes: pick[int64](s, 0, 0, 20),
			Lease: s.seconds(60, 4), MaxWait: s.seconds(30, 3), Timeout: s.seconds(10, 3),
		}
	case roll < 80:
		return &pb.AcknowledgeRequest{Name: name, Lease: recentTicket(s), Positions: pick(s, nil, []int64{0}, []int64{1})}
	case roll < 85:
		return &pb.ReleaseRequest{Name: name, Lease: recentTicket(s), Positions: pick(s, nil, []int64{0}, []int64{1})}
	case roll < 89:
		return &pb.ExtendLeaseRequest{Name: name, Lease: recentTicket(s), Duration: s.seconds(100, 6)}
	case roll < 92:
		return &pb.DeleteKeysRequest{Name: name, Keys: []string{randomKey(s), randomKey(s)}}
	case roll < 94:
		return &pb.TakeSetAsideRequest{Name: name, Count: 2}
	case roll < 95:
		return &pb.SetLimitsRequest{Limits: &pb.Limits{MaxWaits: pick[int64](s, 2, 100), MaxStateBytes: pick[int64](s, 9000, 1<<20)}}
	case roll < 97:
		return &pb.CloseBarrierRequest{Name: name, CancelPending: s.chance(30)}
	}
	return &pb.DeleteBarrierRequest{Name: name}
}

func randomKey(s *script) string { return fmt.Sprint("k", s.IntN(8)) }

func recentTicket(s *script) uint64 { return s.reference.state.lastTicket - uint64(s.IntN(3)) }

func randomInsert(s *script, name string) *pb.InsertRequest {
	request := &pb.InsertRequest{Name: name, Component: int64(s.IntN(2)), SkipDuplicates: s.chance(60)}
	var values []tensor.Tensor
	for range s.IntN(5) {
		request.Keys = append(request.Keys, randomKey(s))
		if request.Component == 0 {
			values = append(values, tensor.Scalar(fmt.Sprint(s.IntN(1000))))
		} else {
			values = append(values, tensor.Vector(make([]int16, s.IntN(3))))
		}
	}
	request.Values = must(wire.Pack(values))
	return request
}
