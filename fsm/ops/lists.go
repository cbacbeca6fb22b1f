package fsm

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/list"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/tensor"
)

const lists kind[listObject] = "list"

var listMethods = []method{
	write(pb.ListService_ReserveList_FullMethodName, free, reserveList),
	write(pb.ListService_PushList_FullMethodName, stores, pushList),
	consumes(pb.ListService_PopList_FullMethodName, popList),
	write(pb.ListService_DeleteList_FullMethodName, free, deleteList),
	read(pb.ListService_GetList_FullMethodName, getList),
	read(pb.ListService_ReadList_FullMethodName, readList),
	read(pb.ListService_ListLists_FullMethodName, listLists),
}

type listObject struct{ *list.List }

func loadList(r *record.Reader) object { return listObject{list.Load(r)} }

func (l listObject) copy() object { return listObject{l.Copy()} }

func (listObject) Deadline() time.Duration { return ordered.Never }

func (listObject) restored(*tx) {}

func (l listObject) withdraw(_ *tx, ticket uint64) string { return l.Withdraw(ticket) }

func (l listObject) advance(t *tx) { l.serve(t, t.gate()) }

func (l listObject) serve(t *tx, gate consume.Gate) {
	for _, o := range l.Advance(gate) {
		if o.Err != nil {
			t.answer(o.Ticket, Failure(o.Err))
		} else {
			t.answer(o.Ticket, respond(&pb.PopListResponse{Value: wire.TensorToProto(o.Value)}))
		}
	}
}

func reserveList(t *tx, request *pb.ReserveListRequest) (outcome, error) {
	owner, err := t.stepOwner(request.Step)
	if err != nil {
		return outcome{}, err
	}
	definition := list.Definition{Name: request.Name, Element: wire.SpecFromProto(request.Element), Capacity: request.Capacity}
	if existing, _, err := lists.get(t.state, request.Name); err == nil {
		return done(&pb.ReserveListResponse{}), cmp.Or(existing.Satisfies(definition), lists.madeIn(t.state, request.Name, request.Step))
	}
	created, err := list.New(definition)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.ReserveListResponse{Created: true}), lists.create(t, request.Name, listObject{created}, owner)
}

func pushList(t *tx, request *pb.PushListRequest) (outcome, error) {
	l, err := lists.edit(t, request.Name)
	if err != nil {
		return outcome{}, err
	}
	values := make([]tensor.Tensor, len(request.Values))
	for i, message := range request.Values {
		if values[i], err = wire.TensorFromProto(message); err != nil {
			return outcome{}, fmt.Errorf("value %d: %w", i, err)
		}
	}
	if err = t.roomFor(list.Growth(values)); err == nil {
		err = l.Push(values...)
	}
	if faulthook.Planted(faulthook.HalfAPush) && fault.ListFull.Has(err) {
		_ = l.Push(values[0])
	}
	return done(&pb.PushListResponse{Length: l.Len()}), err
}

func popList(t *tx, request *pb.PopListRequest, limit consume.Limit) (outcome, error) {
	l, err := lists.edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, timeoutErr); err != nil {
		return outcome{}, err
	}
	if request.Wait && l.Len() <= l.Waiting() {
		l.Await(t.ticket())
		return parked(lists.key(request.Name), timeout), nil
	}
	value, err := l.Pop(limit)
	return done(&pb.PopListResponse{Value: wire.TensorToProto(value)}), err
}

func deleteList(t *tx, request *pb.DeleteListRequest) (outcome, error) {
	return done(&pb.DeleteListResponse{}), lists.remove(t, request.Name)
}

func (l listObject) describe(s *state) *pb.TensorList {
	return &pb.TensorList{
		Name: l.Name, Element: wire.SpecToProto(l.Element), Capacity: l.Capacity, Length: l.Len(), WaitingPops: l.Waiting(),
		Step: s.ownerName(lists.key(l.Name)), Bytes: l.Size(),
	}
}

func getList(s *state, request *pb.GetListRequest) (proto.Message, error) {
	l, _, err := lists.get(s, request.Name)
	if err != nil {
		return nil, err
	}
	return &pb.GetListResponse{List: l.describe(s)}, nil
}

func readList(s *state, request *pb.ReadListRequest) (proto.Message, error) {
	l, _, err := lists.get(s, request.Name)
	if err != nil {
		return nil, err
	}
	stacked, err := l.Stack(request.Start, request.Count)
	return unbuilt{reply: respondLater(int64(stacked.Bytes), func() proto.Message {
		return &pb.ReadListResponse{Stacked: wire.TensorToProto(stacked.Tensor())}
	})}, err
}

func listLists(s *state, request *pb.ListListsRequest) (proto.Message, error) {
	all := described(lists.list(s, request.Prefix, request.PageToken), func(l listObject, _ uint64) *pb.TensorList { return l.describe(s) })
	items, next, err := pageOf(request.PageSize, all, (*pb.TensorList).GetName)
	return &pb.ListListsResponse{Lists: items, NextPageToken: next}, err
}
