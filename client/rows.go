package client

import (
	"context"
	"fmt"
	"maps"
	"slices"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Rows are keys with values for any of a barrier's components.
type Rows struct {
	Keys []string
	// Values has, under a component's name or number, a value for each key. The zero Tensor stands for none.
	Values map[string][]tensor.Tensor
	// Groups and Versions are empty, or have one for each key. They count with a key's first insert.
	Groups   []string
	Versions []int64
	// SkipDuplicates is as in [Barrier.InsertSkippingDuplicates].
	SkipDuplicates bool
}

// Inserted counts what became of the keys of an insert.
type Inserted struct {
	// Late counts those of the Skipped that were new, and of a version that was dropped.
	Skipped, Late int
	// Settled counts the keys that an insert under a claim took out of it.
	Settled int
}

// InsertRows is [Barrier.Insert] for several components at once, with groups and versions.
func (b *Barrier) InsertRows(ctx context.Context, rows Rows) (Inserted, error) {
	return b.insertRows(ctx, rows, 0)
}

func (b *Barrier) insertRows(ctx context.Context, rows Rows, lease uint64) (Inserted, error) {
	request := &pb.InsertRequest{Name: b.name, Keys: rows.Keys, Groups: rows.Groups, Versions: rows.Versions, SkipDuplicates: rows.SkipDuplicates, Lease: lease}
	for _, component := range slices.Sorted(maps.Keys(rows.Values)) {
		column, err := packColumn(component, rows.Values[component], len(rows.Keys))
		if err != nil {
			return Inserted{}, publicError(fault.Invalid.Errorf("component %s: %v", component, err))
		}
		if column != nil {
			request.Columns = append(request.Columns, column)
		}
	}
	if len(request.Columns) == 0 && len(rows.Keys) > 0 {
		return Inserted{}, publicError(fault.Invalid.Errorf("there are %d keys but no values", len(rows.Keys)))
	}
	response, err := invoke[pb.InsertResponse](ctx, b.client, pb.BarrierService_Insert_FullMethodName, request)
	return Inserted{int(response.GetSkipped()), int(response.GetLate()), int(response.GetSettled())}, err
}

// packColumn returns nil if no key has a value.
func packColumn(component string, values []tensor.Tensor, keys int) (_ *pb.Column, err error) {
	if len(values) != keys {
		return nil, fmt.Errorf("there are %d keys but %d values", keys, len(values))
	}
	column, given := &pb.Column{Component: component}, make([]tensor.Tensor, 0, keys)
	for position, value := range values {
		if value.DType() != 0 {
			column.Positions, given = append(column.Positions, int64(position)), append(given, value)
		}
	}
	switch len(given) {
	case 0:
		return nil, nil
	case keys:
		column.Positions = nil
	}
	column.Values, err = wire.Pack(given)
	return column, err
}
