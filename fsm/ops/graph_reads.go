package fsm

import (
	"cmp"
	"iter"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func (s *state) describeGraph(g graphObject, revision uint64) *pb.Graph {
	described := g.Describe(s.now)
	described.Revision = revision
	return described
}

func getGraph(s *state, request *pb.GetGraphRequest) (proto.Message, error) {
	g, revision, err := graphs.get(s, request.Name)
	if request.Wait && fault.NotFound.Has(err) {
		return nil, notYet{Object: graphs.key(request.Name)}
	}
	if err != nil {
		return nil, err
	}
	return &pb.GetGraphResponse{Graph: s.describeGraph(g, revision)}, nil
}

func watchGraph(s *state, request *pb.WatchGraphRequest) (proto.Message, error) {
	g, revision, err := graphs.get(s, request.Name)
	if err != nil {
		return nil, err
	}
	if revision == request.KnownRevision {
		return nil, notYet{Object: graphs.key(request.Name)}
	}
	return &pb.WatchGraphResponse{Graph: s.describeGraph(g, revision)}, nil
}

func listGraphs(s *state, request *pb.ListGraphsRequest) (proto.Message, error) {
	all := described(graphs.list(s, request.Prefix, request.PageToken), s.describeGraph)
	items, next, err := pageOf(request.PageSize, all, (*pb.Graph).GetName)
	return &pb.ListGraphsResponse{Graphs: items, NextPageToken: next}, err
}

func listGraphNodes(s *state, request *pb.ListGraphNodesRequest) (proto.Message, error) {
	items, next, err := pageOfGraph(s, request, func(g graphObject, from int) (iter.Seq2[int, *pb.GraphNodeStatus], error) {
		return g.Nodes(s.now, request, from)
	})
	return &pb.ListGraphNodesResponse{Nodes: items, NextPageToken: next}, err
}

func listGraphEvents(s *state, request *pb.ListGraphEventsRequest) (proto.Message, error) {
	items, next, err := pageOfGraph(s, request, func(g graphObject, from int) (iter.Seq2[int, *pb.GraphEvent], error) {
		return g.Events(from), nil
	})
	return &pb.ListGraphEventsResponse{Events: items, NextPageToken: next}, err
}

// pageOfGraph pages through a graph's numbered items. A token is a number.
func pageOfGraph[T proto.Message](s *state, request pageRequest, list func(g graphObject, from int) (iter.Seq2[int, T], error)) ([]T, string, error) {
	g, _, err := graphs.get(s, request.GetName())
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
