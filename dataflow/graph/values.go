package graph

import (
	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
)

const (
	// maxInputBytes keeps a claim, with the names of its inputs, within a reply.
	maxInputBytes = 32 << 20

	tensorOverhead = 128
	outputOverhead = 64
)

// output is what a node was completed with. A node that gave no values has none.
type output struct {
	device string
	values []*pb.Tensor
}

func valuesSize(values []*pb.Tensor) (size int64) {
	for _, value := range values {
		size += int64(tensorOverhead + 8*len(value.Shape) + len(value.Data))
	}
	return size
}

// OutputGrowth is about how many bytes a node's values add to its run.
func OutputGrowth(values []*pb.Tensor) int64 { return outputOverhead + valuesSize(values) }

func checkValues(what string, values []*pb.Tensor) error {
	if len(values) > wire.MaxNodeValues {
		return fault.Limit.Errorf("%s are %d tensors, over the limit of %d", what, len(values), wire.MaxNodeValues)
	}
	bytes := 0
	for i, value := range values {
		if _, err := wire.TensorFromProto(value); err != nil {
			return fault.Invalid.Errorf("in %s, at position %d, %v", what, i, err)
		}
		bytes += len(value.Data)
	}
	if bytes > wire.MaxNodeValueBytes {
		return fault.Limit.Errorf("%s have %d bytes, over the limit of %d; pass on where larger data is kept instead", what, bytes, wire.MaxNodeValueBytes)
	}
	return nil
}

func (r *Run) keep(node int32, made output) {
	if len(made.values) > 0 {
		r.outputs.Set(node, made)
		r.bytes += outputOverhead + int64(len(made.device)) + valuesSize(made.values)
	}
}

// passedOn returns what a started node keeps if it is completed without values.
func (r *Run) passedOn(node int32) []*pb.Tensor {
	if r.layout.nodes[node].Kind == taskNode {
		return nil
	}
	input, _ := r.outputs.Get(r.dataInputs(node)[0].from)
	return input.values
}

// PassedBytes is the size of the values that a claim's node keeps if it is completed without any.
func (r *Run) PassedBytes(name string, token uint64) int64 {
	node, err := r.claimed(name, token)
	if err != nil {
		return 0
	}
	return valuesSize(r.passedOn(node))
}

// dataInputs returns the edges that a ready or started node runs on.
func (r *Run) dataInputs(node int32) []edge {
	defined, edges := r.layout.nodes[node], r.layout.inputs(node)
	if defined.Kind == mergeNode {
		return edges[r.marks.get(node).detail:][:1]
	}
	return edges[:len(defined.Inputs)]
}

func (r *Run) gather(edges []edge) (inputs []*pb.GraphInput, refusal cause.Cause) {
	var size int64
	inputs = make([]*pb.GraphInput, len(edges))
	for i, e := range edges {
		made, _ := r.outputs.Get(e.from)
		if size += valuesSize(made.values); size > maxInputBytes {
			return nil, cause.InputsTooLarge.With(maxInputBytes)
		}
		inputs[i] = &pb.GraphInput{Name: r.layout.nodes[e.to].Inputs[e.position], Values: made.values}
	}
	return inputs, cause.Cause{}
}
