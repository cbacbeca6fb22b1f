package client

import (
	"context"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// List is a bounded stack of tensors that are all of one dtype and shape.
//
// A List is only a name on a Client, and is safe for concurrent use. Its calls fail with [ErrNotFound]
// while no list has that name.
type List struct {
	client *Client
	name   string
}

// ListSpec is what is fixed when a list is reserved.
type ListSpec struct {
	// Element may have no varying dimension.
	Element tensor.Spec
	// Capacity is the most elements that the list may hold. It is required, and costs nothing until used.
	Capacity int
	// Step names a step whose end deletes the list. A list that exists must have been made in it.
	Step string
}

// ListInfo is a list's definition and its sizes at one instant.
type ListInfo struct {
	Name string
	ListSpec
	Length      int
	WaitingPops int
	// Bytes is what the list counts against [Limits].StateBytes.
	Bytes int64
}

func listInfo(l *pb.TensorList) ListInfo {
	return ListInfo{
		Name:     l.GetName(),
		ListSpec: ListSpec{Element: wire.SpecFromProto(l.GetElement()), Capacity: int(l.GetCapacity()), Step: l.GetStep()},
		Length:   int(l.GetLength()), WaitingPops: int(l.GetWaitingPops()), Bytes: l.GetBytes(),
	}
}

// ReserveList makes an empty list. If the name is taken, it succeeds when the element and capacity are
// that list's, and fails with [ErrExists] otherwise. So every process of a job may call it.
func (c *Client) ReserveList(ctx context.Context, name string, spec ListSpec) (*List, error) {
	request := &pb.ReserveListRequest{Name: name, Element: wire.SpecToProto(spec.Element), Capacity: int64(spec.Capacity), Step: spec.Step}
	if _, err := invoke[pb.ReserveListResponse](ctx, c, pb.ListService_ReserveList_FullMethodName, request); err != nil {
		return nil, err
	}
	return c.List(name), nil
}

// List returns the list of that name, without asking whether it exists.
func (c *Client) List(name string) *List { return &List{client: c, name: name} }

// Name returns the list's name.
func (l *List) Name() string { return l.name }

// Push puts values at the end, all or none, and returns the length with them. It fails with
// [ErrListFull] if they do not all fit.
func (l *List) Push(ctx context.Context, values ...tensor.Tensor) (length int, err error) {
	response, err := invoke[pb.PushListResponse](ctx, l.client, pb.ListService_PushList_FullMethodName,
		&pb.PushListRequest{Name: l.name, Values: convertAll(values, wire.TensorToProto)})
	return int(response.GetLength()), err
}

// Pop removes the last element. It fails with [ErrListEmpty] if there is none.
func (l *List) Pop(ctx context.Context) (tensor.Tensor, error) { return l.pop(ctx, false) }

// PopWaiting is Pop, but waits in line for an element.
func (l *List) PopWaiting(ctx context.Context) (tensor.Tensor, error) { return l.pop(ctx, true) }

func (l *List) pop(ctx context.Context, wait bool) (tensor.Tensor, error) {
	response, err := invoke[pb.PopListResponse](ctx, l.client, pb.ListService_PopList_FullMethodName, &pb.PopListRequest{Name: l.name, Wait: wait})
	if err != nil {
		return tensor.Tensor{}, err
	}
	value, err := wire.TensorFromProto(response.GetValue())
	return value, publicError(err)
}

// Read returns all the elements, oldest first, as one tensor whose first dimension counts them.
func (l *List) Read(ctx context.Context) (tensor.Tensor, error) { return l.ReadPart(ctx, 0, 0) }

// ReadPart is Read for up to count elements from the position start. A count of 0 reads to the end.
func (l *List) ReadPart(ctx context.Context, start, count int) (tensor.Tensor, error) {
	response, err := invoke[pb.ReadListResponse](ctx, l.client, pb.ListService_ReadList_FullMethodName,
		&pb.ReadListRequest{Name: l.name, Start: int64(start), Count: int64(count)})
	if err != nil {
		return tensor.Tensor{}, err
	}
	stacked, err := wire.TensorFromProto(response.GetStacked())
	return stacked, publicError(err)
}

// Info returns the list's length, and the dtype and shape of its elements, among other things.
func (l *List) Info(ctx context.Context) (ListInfo, error) {
	response, err := invoke[pb.GetListResponse](ctx, l.client, pb.ListService_GetList_FullMethodName, &pb.GetListRequest{Name: l.name})
	if err != nil {
		return ListInfo{}, err
	}
	return listInfo(response.GetList()), nil
}

// Delete removes the list with all that it holds. Its waiting pops fail with [ErrDeleted].
func (l *List) Delete(ctx context.Context) error {
	_, err := invoke[pb.DeleteListResponse](ctx, l.client, pb.ListService_DeleteList_FullMethodName, &pb.DeleteListRequest{Name: l.name})
	return err
}

// Lists yields the lists whose names start with prefix, in the order of their names.
func (c *Client) Lists(ctx context.Context, prefix string) iter.Seq2[ListInfo, error] {
	return paged(listInfo, func(token string) ([]*pb.TensorList, string, error) {
		response, err := invoke[pb.ListListsResponse](ctx, c, pb.ListService_ListLists_FullMethodName,
			&pb.ListListsRequest{Prefix: prefix, PageToken: token})
		return response.GetLists(), response.GetNextPageToken(), err
	})
}
