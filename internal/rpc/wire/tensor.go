package wire

import (
	"bytes"
	"math"
	"slices"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// Ints converts between slices of int and int64.
func Ints[To, From int | int64](from []From) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = To(value)
	}
	return to
}

// DType converts a dtype. A number that does not fit stays unknown, and does not wrap to a known one.
func DType(dtype pb.DType) tensor.DType {
	return tensor.DType(min(uint32(dtype), math.MaxUint8))
}

// SpecToProto converts a spec.
func SpecToProto(spec tensor.Spec) *pb.TensorSpec {
	return &pb.TensorSpec{Dtype: pb.DType(spec.DType), Shape: Ints[int64](spec.Shape)}
}

// SpecFromProto converts a spec, without checking it.
func SpecFromProto(message *pb.TensorSpec) tensor.Spec {
	return tensor.Spec{DType: DType(message.GetDtype()), Shape: Ints[int](message.GetShape())}
}

// SpecsToProto converts specs.
func SpecsToProto(specs []tensor.Spec) []*pb.TensorSpec {
	messages := make([]*pb.TensorSpec, len(specs))
	for i, spec := range specs {
		messages[i] = SpecToProto(spec)
	}
	return messages
}

// SpecsFromProto converts specs, without checking them.
func SpecsFromProto(messages []*pb.TensorSpec) []tensor.Spec {
	specs := make([]tensor.Spec, len(messages))
	for i, message := range messages {
		specs[i] = SpecFromProto(message)
	}
	return specs
}

// Pack lays tensors of one type and rank into a batch.
func Pack(values []tensor.Tensor) (*pb.TensorBatch, error) {
	if len(values) == 0 {
		return &pb.TensorBatch{Shape: []int64{0}}, nil
	}
	common := tensor.Spec{DType: values[0].DType(), Shape: slices.Clone(values[0].Shape())}
	for i, value := range values {
		if value.DType() != common.DType || len(value.Shape()) != len(common.Shape) {
			return nil, fault.Invalid.Errorf("value %d is %v, but value 0 is %v", i, value.Spec(), values[0].Spec())
		}
		for d, extent := range value.Shape() {
			if extent != common.Shape[d] {
				common.Shape[d] = tensor.Varying
			}
		}
	}
	return PackAs(common, values), nil
}

// PackAs lays tensors that match spec into a batch, one group after another.
func PackAs(spec tensor.Spec, groups ...[]tensor.Tensor) *pb.TensorBatch {
	batch := &pb.TensorBatch{Dtype: pb.DType(spec.DType)}
	count := 0
	for _, group := range groups {
		count += len(group)
	}
	parts := make([][]byte, 0, count)
	for _, group := range groups {
		for _, t := range group {
			parts = append(parts, t.Bytes())
			for d, extent := range spec.Shape {
				if extent == tensor.Varying {
					batch.VaryingSizes = append(batch.VaryingSizes, int64(t.Shape()[d]))
				}
			}
		}
	}
	batch.Shape, batch.Data = append([]int64{int64(count)}, Ints[int64](spec.Shape)...), bytes.Join(parts, nil)
	return batch
}

// Unpack checks that a batch holds a tensor for each of count keys, and returns them. They share its data.
func Unpack(batch *pb.TensorBatch, count int) ([]tensor.Tensor, error) {
	dims, sizes, data := batch.GetShape(), batch.GetVaryingSizes(), batch.GetData()
	switch {
	case len(dims) == 0 && count == 0 && len(data) == 0:
		return nil, nil
	case len(dims) == 0:
		return nil, fault.Invalid.Errorf("there are %d keys, but the values have no shape: its first dimension counts them", count)
	case dims[0] != int64(count):
		return nil, fault.Invalid.Errorf("there are %d keys but %d values", count, dims[0])
	case len(dims)-1 > tensor.MaxRank:
		return nil, fault.Invalid.Errorf("values of rank %d are over the limit of %d", len(dims)-1, tensor.MaxRank)
	}
	common := tensor.Shape(Ints[int](dims[1:]))
	varying := 0
	for _, extent := range common {
		if extent == tensor.Varying {
			varying++
		}
	}
	if len(sizes) != varying*count {
		return nil, fault.Invalid.Errorf("%d values of shape %v need %d varying sizes, not %d", count, common, varying*count, len(sizes))
	}
	// One check serves a whole batch of equal shapes. If it fails, the loop finds which value is at fault.
	if stacked, err := tensor.New(DType(batch.GetDtype()), Ints[int](dims), data); varying == 0 && err == nil && stacked.Len() > 0 {
		return stacked.Unstack()
	}
	values := make([]tensor.Tensor, count)
	for i := range values {
		shape := common
		if varying > 0 {
			shape = resolve(common, sizes[i*varying:])
		}
		var err error
		if values[i], data, err = tensor.Cut(DType(batch.GetDtype()), shape, data); err != nil {
			return nil, fault.Invalid.Errorf("value %d: %v", i, err)
		}
	}
	if len(data) > 0 {
		return nil, fault.Invalid.Errorf("the data has %d bytes more than its %d values take", len(data), count)
	}
	return values, nil
}

// resolve fills the varying dimensions of a shape from the start of sizes.
func resolve(shape tensor.Shape, sizes []int64) tensor.Shape {
	shape = slices.Clone(shape)
	for d, extent := range shape {
		if extent == tensor.Varying {
			shape[d], sizes = int(sizes[0]), sizes[1:]
		}
	}
	return shape
}

// TensorToProto converts a tensor. The message shares its bytes.
func TensorToProto(t tensor.Tensor) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.DType(t.DType()), Shape: Ints[int64](t.Shape()), Data: t.Bytes()}
}

// TensorFromProto checks and converts a tensor, which shares the message's bytes.
func TensorFromProto(message *pb.Tensor) (tensor.Tensor, error) {
	t, err := tensor.New(DType(message.GetDtype()), Ints[int](message.GetShape()), message.GetData())
	if err != nil {
		return t, fault.Invalid.Errorf("the tensor is malformed: %v", err)
	}
	return t, nil
}
