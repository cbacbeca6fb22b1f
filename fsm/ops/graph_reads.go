package ops

import (
	"cmp"
	"iter"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func describeGraph(s *fsm.State, g graphObject, revision uint64) *pb.Graph {
	described := g.Describe(s.Now)
	described.Revision = revision
	return described
}

func getGraph(s *fsm.State, request *pb.GetGraphRequest) (proto.Message, error) {
	g, revision, err := graphs.Get(s, request.Name)
	if request.Wait && fault.NotFound.Has(err) {
		return nil, fsm.NotYet{{Object: graphs.Key(request.Name)}}
	}
	if err != nil {
		return nil, err
	}
	return &pb.GetGraphResponse{Graph: describeGraph(s, g, revision)}, nil
}

func watchGraph(s *fsm.State, request *pb.WatchGraphRequest) (proto.Message, error) {
	g, revision, err := graphs.Get(s, request.Name)
	if err != nil {
		return nil, err
	}
	if revision == request.KnownRevision {
		return nil, fsm.NotYet{{Object: graphs.Key(request.Name)}}
	}
	return &pb.WatchGraphResponse{Graph: describeGraph(s, g, revision)}, nil
}

func listGraphs(s *fsm.State, request *pb.ListGraphsRequest) (proto.Message, error) {
	all := described(graphs.List(s, request.Prefix, request.PageToken), func(g graphObject, revision uint64) *pb.Graph {
		return describeGraph(s, g, revision)
	})
	items, next, err := pageOf(request.PageSize, all, (*pb.Graph).GetName)
	return &pb.ListGraphsResponse{Graphs: items, NextPageToken: next}, err
}

func listGraphNodes(s *fsm.State, request *pb.ListGraphNodesRequest) (proto.Message, error) {
	items, next, err := pageOfGraph(s, request, func(g graphObject, from int) (iter.Seq2[int, *pb.GraphNodeStatus], error) {
		return g.Nodes(s.Now, request, from)
	})
	return &pb.ListGraphNodesResponse{Nodes: items, NextPageToken: next}, err
}

func listGraphEvents(s *fsm.State, request *pb.ListGraphEventsRequest) (proto.Message, error) {
	items, next, err := pageOfGraph(s, request, func(g graphObject, from int) (iter.Seq2[int, *pb.GraphEvent], error) {
		return g.Events(from), nil
	})
	return &pb.ListGraphEventsResponse{Events: items, NextPageToken: next}, err
}

// pageOfGraph pages through a graph's numbered items. A token is a number.
func pageOfGraph[T proto.Message](s *fsm.State, request pageRequest, list func(g graphObject, from int) (iter.Seq2[int, T], error)) ([]T, string, error) {
	g, _, err := graphs.Get(s, request.GetName())
	if err != nil {
		return nil, "", err
	}
	from, err := strconv.Atoi(cmp.Or(request.GetPageToken(), "0"))
	if err != nil || from < 0 {
		return nil, "", fault.Invalid.Errorf("page token %.40q is not one that this listing gave", request.GetPageToken())
	}
	numbered, err := list(g, from)
	if err != nil {
		return nil, "", err
	}
	var latest int
	items := described(numbered, func(number int, item T) T {
		latest = number
		return item
	})
	return pageOf(request.GetPageSize(), items, func(T) string { return strconv.Itoa(latest) })
}
