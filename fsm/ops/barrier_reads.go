package ops

import (
	"encoding/hex"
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
	var stages []*pb.Stage
	for _, stage := range b.Stages() {
		stages = append(stages, &pb.Stage{
			Reads: b.Labels(stage.Reads), Writes: b.Labels(stage.Writes), Waiting: stage.Waiting, Claimed: stage.Claimed, Done: stage.Done,
			IdleWorkers: stage.IdleWorkers, Bottleneck: stage.Bottleneck,
		})
	}
	return &pb.Barrier{
		Name: b.Name, Components: wire.SpecsToProto(b.Components), Revision: revision,
		Options: b.Options, Closed: stats.Closed, Cancelled: stats.Cancelled,
		Ready: stats.Ready, Incomplete: stats.Incomplete, Leased: stats.Leased, SetAside: stats.SetAside,
		WaitingTakes: stats.WaitingTakes, WaitingInserts: stats.WaitingInserts,
		Expired: stats.Expired, Acknowledged: stats.Acknowledged,
		OldestIncompleteAge: wire.OptionalDuration(stats.OldestIncompleteAge), Bytes: b.Size(),
		ComponentNames: b.Names, Stages: stages, MinVersion: stats.MinVersion, Dropped: stats.Dropped, Late: stats.Late,
		Shared: stats.Shared, Rounds: stats.Rounds, InUnfilledGroups: stats.InUnfilledGroups,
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
		return nil, fsm.NotYet{{Object: barriers.Key(request.Name)}}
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
		return &pb.IncompleteKey{Key: r.Keys()[position], Index: r.Index, Group: r.Group, Missing: wire.Ints[int64](r.Missing().Members()), Age: durationpb.New(s.Now - r.Born)}
	})
	return &pb.ListIncompleteResponse{Keys: items, NextPageToken: next}, err
}

func listSetAside(s *fsm.State, request *pb.ListSetAsideRequest) (proto.Message, error) {
	items, next, err := pageOfTuples(s, request, barrierObject.SetAside, func(r *barrier.Run, position int) *pb.SetAsideTuple {
		return &pb.SetAsideTuple{Key: r.Keys()[position], Index: r.Index, Group: r.Group, Deliveries: r.Returns}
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
	GetGroup() string
	GetKey() string
}

// pageOfTuples pages through a barrier's tuples. A token is an index, any group in hexadecimal after a comma, a colon and a key.
func pageOfTuples[T listedTuple](
	s *fsm.State, request pageRequest,
	from func(barrierObject, barrier.Place) iter.Seq2[*barrier.Run, int], describe func(r *barrier.Run, position int) T,
) ([]T, string, error) {
	b, _, err := barriers.Get(s, request.GetName())
	if err != nil {
		return nil, "", err
	}
	digits, key, found := strings.Cut(request.GetPageToken(), ":")
	digits, encoded, _ := strings.Cut(digits, ",")
	index, err := strconv.ParseInt(digits, 10, 64)
	group, groupErr := hex.DecodeString(encoded)
	if request.GetPageToken() != "" && (!found || err != nil || groupErr != nil) {
		return nil, "", fault.Invalid.Errorf("page token %.40q is not one that this listing gave", request.GetPageToken())
	}
	return pageOf(request.GetPageSize(), described(from(b, barrier.Place{Index: index, Group: string(group), Key: key}), describe), func(item T) string {
		return strings.TrimSuffix(fmt.Sprintf("%d,%x", item.GetIndex(), item.GetGroup()), ",") + ":" + item.GetKey()
	})
}

func (b barrierObject) Gauges(*fsm.State) (gauges []fsm.Gauge) {
	for _, stage := range b.Stages() {
		labels := []string{"name", b.Name, "reads", strings.Join(b.Labels(stage.Reads), ","), "writes", strings.Join(b.Labels(stage.Writes), ",")}
		add := func(metric, help string, value int64) {
			gauges = append(gauges, fsm.Gauge{Metric: "dfnode_stage_" + metric, Help: help, Value: float64(value), Labels: labels})
		}
		add("waiting_keys", "Keys that a stage of a barrier could claim.", stage.Waiting)
		add("claimed_keys", "Keys that its workers hold.", stage.Claimed)
		add("done_keys", "Keys that they have settled.", stage.Done)
		if stage.Bottleneck {
			add("bottleneck", "1 for the stage for which most keys wait.", 1)
		}
	}
	return gauges
}
