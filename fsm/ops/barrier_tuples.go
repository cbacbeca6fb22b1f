package ops

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// columns unpacks an insert's values, in either of their forms.
func (b barrierObject) columns(request *pb.InsertRequest) (columns []barrier.Column, _ error) {
	switch given := len(request.Columns); {
	case given == 0:
		values, err := wire.Unpack(request.Values, len(request.Keys))
		return []barrier.Column{{Component: int(request.Component), Values: values}}, err
	case request.Values != nil || request.Component != 0:
		return nil, fault.Invalid.Errorf("an insert has either component and values, or columns")
	case given > len(b.Components):
		return nil, fault.Invalid.Errorf("there are %d columns, but barrier %q has %d components", given, b.Name, len(b.Components))
	}
	for _, c := range request.Columns {
		component, err := b.Find(c.Component)
		if err != nil {
			return nil, err
		}
		values, err := unpackColumn(c, len(request.Keys))
		if err != nil {
			return nil, fault.Invalid.Errorf("component %s: %v", c.Component, err)
		}
		columns = append(columns, barrier.Column{Component: component, Values: values})
	}
	return columns, nil
}

func unpackColumn(c *pb.Column, keys int) ([]tensor.Tensor, error) {
	if len(c.Positions) == 0 {
		return wire.Unpack(c.Values, keys)
	}
	for i, position := range c.Positions {
		if position < 0 || position >= int64(keys) || i > 0 && position <= c.Positions[i-1] {
			return nil, fmt.Errorf("position %d is out of order, or none of the %d keys", position, keys)
		}
	}
	given, err := wire.Unpack(c.Values, len(c.Positions))
	values := make([]tensor.Tensor, keys)
	for i, value := range given {
		values[c.Positions[i]] = value
	}
	return values, err
}

func (b barrierObject) taken(tuples []*barrier.Run, lease uint64) fsm.Reply {
	return b.withTuples(tuples, b.All(), func(packed *pb.Tuples) proto.Message { return &pb.TakeResponse{Tuples: packed, Lease: lease} })
}

func (b barrierObject) claimed(o barrier.Outcome) fsm.Reply {
	names := b.Labels(o.Stage.Reads)
	return b.withTuples(o.Taken, o.Stage.Reads, func(packed *pb.Tuples) proto.Message {
		packed.ComponentNames = names
		return &pb.ClaimKeysResponse{Tuples: packed, Lease: o.Ticket}
	})
}

func (b barrierObject) withTuples(tuples []*barrier.Run, components barrier.Set, wrap func(*pb.Tuples) proto.Message) fsm.Reply {
	var size int64
	for _, r := range tuples {
		size += r.Bytes() + 16*int64(len(r.Keys()))
	}
	definition, labelled := b.Definition, b.Labelled() // and not b, which the reply would keep alive
	return fsm.RespondLater(size, func() proto.Message {
		packed := packKeys(tuples, components, labelled)
		packed.ComponentNames = definition.Names
		columns := make([][]tensor.Tensor, len(tuples))
		for _, component := range components.Members() {
			for i, r := range tuples {
				columns[i] = r.Values(component)
			}
			packed.Values = append(packed.Values, wire.PackAs(definition.Components[component], columns...))
		}
		return wrap(packed)
	})
}

func packKeys(runs []*barrier.Run, components barrier.Set, labelled bool) *pb.Tuples {
	packed := &pb.Tuples{}
	partial := slices.ContainsFunc(runs, func(r *barrier.Run) bool { return components&^r.Has() != 0 })
	for _, r := range runs {
		count := len(r.Keys())
		packed.Keys = append(packed.Keys, r.Keys()...)
		packed.Indices = appendRepeated(packed.Indices, r.Index, count)
		packed.Deliveries = appendRepeated(packed.Deliveries, r.Returns+1, count)
		if labelled {
			packed.Groups, packed.Versions = appendRepeated(packed.Groups, r.Group, count), appendRepeated(packed.Versions, r.Version, count)
		}
		if partial {
			packed.Missing = appendRepeated(packed.Missing, uint64(components&^r.Has()), count)
		}
	}
	return packed
}

func appendRepeated[T any](items []T, item T, count int) []T {
	for range count {
		items = append(items, item)
	}
	return items
}
