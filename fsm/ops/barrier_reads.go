package ops

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/barrier"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func (b barrierObject) describe(s *fsm.State, revision uint64) *pb.Barrier {
	stats := b.Stats(s.Now)
	return &pb.Barrier{
		Name: b.Name, Components: wire.SpecsToProto(b.Components), Revision: revision,
		Options: b.Options, Closed: stats.Closed, Cancelled: stats.Cancelled,
		Ready: stats.Ready, Incomplete: stats.Incomplete, Leased: stats.Leased, SetAside: stats.SetAside,
		WaitingTakes: stats.WaitingTakes, WaitingInserts: stats.WaitingInserts,
		Expired: stats.Expired, Acknowledged: stats.Acknowledged,
		OldestIncompleteAge: wire.OptionalDuration(stats.OldestIncompleteAge), Bytes: b.Size(),
	}
}

func getBarrier(s *fsm.State, request *pb.GetBarrierRequest) (proto.Message, error) {
	b, revision, err := barriers.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	return &pb.GetBarrierResponse{Barrier: b.describe(s, revision)}, nil
}

func watchBarrier(s *fsm.State, request *pb.WatchBarrierRequest) (proto.Message, error) {
	b, revision, err := barriers.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	if revision == request.KnownRevision {
		return nil, fsm.NotYet{Object: barriers.Key(request.Name)}
	}
	return &pb.WatchBarrierResponse{Barrier: b.describe(s, revision)}, nil
}

func listBarriers(s *fsm.State, request *pb.ListBarriersRequest) (proto.Message, error) {
	all := described(barriers.List(s, request.Prefix, request.PageToken), func(b barrierObject, revision uint64) *pb.Barrier {
		return b.describe(s, revision)
	})
	items, next, err := pageOf(request.PageSize, all, (*pb.Barrier).GetName)
	return &pb.ListBarriersResponse{Barriers: items, NextPageToken: next}, err
}

func listIncomplete(s *fsm.State, request *pb.ListIncompleteRequest) (proto.Message, error) {
	items, next, err := pageOfTuples(s, request, barrierObject.Incomplete, func(r *barrier.Run, position int) *pb.IncompleteKey {
		return &pb.IncompleteKey{Key: r.Keys()[position], Index: r.Index, Missing: wire.Ints[int64](r.Missing()), Age: durationpb.New(s.Now - r.Born)}
	})
	return &pb.ListIncompleteResponse{Keys: items, NextPageToken: next}, err
}

func listSetAside(s *fsm.State, request *pb.ListSetAsideRequest) (proto.Message, error) {
	items, next, err := pageOfTuples(s, request, barrierObject.SetAside, func(r *barrier.Run, position int) *pb.SetAsideTuple {
		return &pb.SetAsideTuple{Key: r.Keys()[position], Index: r.Index, Deliveries: r.Returns}
	})
	return &pb.ListSetAsideResponse{Tuples: items, NextPageToken: next}, err
}

type pageRequest interface {
	GetName() string
	GetPageSize() int64
	GetPageToken() string
}

type listedTuple interface {
	proto.Message
	GetIndex() int64
	GetKey() string
}

// pageOfTuples pages through a barrier's tuples. A token is an index, a colon and a key.
func pageOfTuples[T listedTuple](
	s *fsm.State, request pageRequest,
	from func(barrierObject, int64, string) iter.Seq2[*barrier.Run, int], describe func(r *barrier.Run, position int) T,
) ([]T, string, error) {
	b, _, err := barriers.Get(s, request.GetName())
	if err != nil {
		return nil, "", err
	}
	digits, key, found := strings.Cut(request.GetPageToken(), ":")
	index, err := strconv.ParseInt(digits, 10, 64)
	if request.GetPageToken() != "" && (!found || err != nil) {
		return nil, "", fault.Invalid.Errorf("page token %.40q is not one that this listing gave", request.GetPageToken())
	}
	return pageOf(request.GetPageSize(), described(from(b, index, key), describe), func(item T) string {
		return fmt.Sprintf("%d:%s", item.GetIndex(), item.GetKey())
	})
}
