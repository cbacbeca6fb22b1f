package ops

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/list"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/tensor"
)

const lists fsm.Kind[listObject] = "list"

var listMethods = []fsm.Method{
	fsm.Write(reserveList),
	fsm.Write(pushList),
	fsm.Consumes(popList),
	fsm.Write(deleteList),
	fsm.Read(getList),
	fsm.Read(readList),
	fsm.Read(listLists),
}

type listObject struct{ *list.List }

func loadList(r *record.Reader) fsm.Object { return listObject{list.Load(r)} }

func (l listObject) Clone() fsm.Object { return listObject{l.Copy()} }

func (listObject) Deadline() time.Duration { return ordered.Never }

func (listObject) AfterRestore(*fsm.Tx) {}

func (l listObject) Forget(_ *fsm.Tx, ticket uint64) string { return l.Withdraw(ticket) }

func (l listObject) Proceed(t *fsm.Tx) { l.ServeWaits(t, t.Gate()) }

func (l listObject) ServeWaits(t *fsm.Tx, gate consume.Gate) {
	for _, o := range l.Advance(gate) {
		if o.Err != nil {
			t.Answer(o.Ticket, fsm.Failure(o.Err))
		} else {
			t.Answer(o.Ticket, fsm.Respond(&pb.PopListResponse{Value: wire.TensorToProto(o.Value)}))
		}
	}
}

func reserveList(t *fsm.Tx, request *pb.ReserveListRequest) (fsm.Outcome, error) {
	owner, err := stepOwner(t, request.Step)
	if err != nil {
		return fsm.Outcome{}, err
	}
	definition := list.Definition{Name: request.Name, Element: wire.SpecFromProto(request.Element), Capacity: request.Capacity}
	if existing, _, err := lists.Get(t.State, request.Name); err == nil {
		return fsm.Done(&pb.ReserveListResponse{}), cmp.Or(existing.Satisfies(definition), madeIn(lists, t.State, request.Name, request.Step))
	}
	created, err := list.New(definition)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.ReserveListResponse{Created: true}), lists.Create(t, request.Name, listObject{created}, owner)
}

func pushList(t *fsm.Tx, request *pb.PushListRequest) (fsm.Outcome, error) {
	l, err := lists.Edit(t, request.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	values := make([]tensor.Tensor, len(request.Values))
	for i, message := range request.Values {
		if values[i], err = wire.TensorFromProto(message); err != nil {
			return fsm.Outcome{}, fmt.Errorf("value %d: %w", i, err)
		}
	}
	if err = t.RoomFor(list.Growth(values)); err == nil {
		err = l.Push(values...)
	}
	if faulthook.Planted(faulthook.HalfAPush) && fault.ListFull.Has(err) {
		_ = l.Push(values[0])
	}
	return fsm.Done(&pb.PushListResponse{Length: l.Len()}), err
}

func popList(t *fsm.Tx, request *pb.PopListRequest, limit consume.Limit) (fsm.Outcome, error) {
	l, err := lists.Edit(t, request.Name)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, timeoutErr); err != nil {
		return fsm.Outcome{}, err
	}
	if request.Wait && l.Len() <= l.Waiting() {
		l.Await(t.Ticket())
		return fsm.Parked(lists.Key(request.Name), timeout), nil
	}
	value, err := l.Pop(limit)
	return fsm.Done(&pb.PopListResponse{Value: wire.TensorToProto(value)}), err
}

func deleteList(t *fsm.Tx, request *pb.DeleteListRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.DeleteListResponse{}), lists.Remove(t, request.Name)
}

func (l listObject) describe(s *fsm.State) *pb.TensorList {
	return &pb.TensorList{
		Name: l.Name, Element: wire.SpecToProto(l.Element), Capacity: l.Capacity, Length: l.Len(), WaitingPops: l.Waiting(),
		Step: lists.Owner(s, l.Name), Bytes: l.Size(),
	}
}

func getList(s *fsm.State, request *pb.GetListRequest) (proto.Message, error) {
	l, _, err := lists.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	return &pb.GetListResponse{List: l.describe(s)}, nil
}

func readList(s *fsm.State, request *pb.ReadListRequest) (proto.Message, error) {
	l, _, err := lists.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	stacked, err := l.Stack(request.Start, request.Count)
	return fsm.ReadLater(int64(stacked.Bytes), func() proto.Message {
		return &pb.ReadListResponse{Stacked: wire.TensorToProto(stacked.Tensor())}
	}), err
}

func listLists(s *fsm.State, request *pb.ListListsRequest) (proto.Message, error) {
	all := described(lists.List(s, request.Prefix, request.PageToken), func(l listObject, _ uint64) *pb.TensorList { return l.describe(s) })
	items, next, err := pageOf(request.PageSize, all, (*pb.TensorList).GetName)
	return &pb.ListListsResponse{Lists: items, NextPageToken: next}, err
}
