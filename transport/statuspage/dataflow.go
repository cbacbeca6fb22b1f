package statuspage

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// startedNodes is how many of a graph's running nodes are named.
const startedNodes = 3

// dataflow is the part of a view that shows variables, locks, lists, graphs and functions.
type dataflow struct {
	Locks     section[*pb.LockedName]
	Graphs    section[*graph]
	Lists     section[*pb.TensorList]
	Variables section[*pb.Variable]
	Functions section[*pb.Function]
}

func (d *dataflow) count() int {
	return d.Locks.Count + d.Graphs.Count + d.Lists.Count + d.Variables.Count + d.Functions.Count
}

func (v *view) loadLocks(r reader) error {
	return v.Locks.load(v.Query, "locks", pages(r, pb.LockService_ListLocks_FullMethodName, (*pb.ListLocksResponse).GetLocks, func(size int64, token string) proto.Message {
		return &pb.ListLocksRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*pb.LockedName]{v.troubled("lock"), (*pb.LockedName).GetName, func(l *pb.LockedName) int { return urgencyOf(l.WaiterCount > 0) }})
}

func (v *view) loadLists(r reader) error {
	return v.Lists.load(v.Query, "lists", pages(r, pb.ListService_ListLists_FullMethodName, (*pb.ListListsResponse).GetLists, func(size int64, token string) proto.Message {
		return &pb.ListListsRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*pb.TensorList]{v.troubled("list"), (*pb.TensorList).GetName, func(l *pb.TensorList) int { return urgencyOf(l.WaitingPops > 0 || l.Length == l.Capacity) }})
}

func (v *view) loadVariables(r reader) error {
	return v.Variables.load(v.Query, "variables", pages(r, pb.VariableService_ListVariables_FullMethodName, (*pb.ListVariablesResponse).GetVariables, func(size int64, token string) proto.Message {
		return &pb.ListVariablesRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*pb.Variable]{})
}

func (v *view) loadFunctions(r reader) error {
	return v.Functions.load(v.Query, "functions", pages(r, pb.GraphService_ListFunctions_FullMethodName, (*pb.ListFunctionsResponse).GetFunctions, func(size int64, token string) proto.Message {
		return &pb.ListFunctionsRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*pb.Function]{})
}

type graph struct {
	*pb.Graph
	Started []*pb.GraphNodeStatus
}

func (v *view) loadGraphs(r reader) error {
	graphs := func(response *pb.ListGraphsResponse) (all []*graph) {
		for _, g := range response.Graphs {
			all = append(all, &graph{Graph: g})
		}
		return all
	}
	err := v.Graphs.load(v.Query, "graphs", pages(r, pb.GraphService_ListGraphs_FullMethodName, graphs, func(size int64, token string) proto.Message {
		return &pb.ListGraphsRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*graph]{v.troubled("graph"), (*graph).GetName, func(g *graph) int {
		return urgencyOf(g.State == pb.GraphState_GRAPH_STATE_FAILED, g.State == pb.GraphState_GRAPH_STATE_RUNNING)
	}})
	if err != nil {
		return err
	}
	return forEach(v.Graphs.Items, func(g *graph) error {
		if g.Counts.GetStarted() == 0 {
			return nil
		}
		response, err := read[pb.ListGraphNodesResponse](r, pb.GraphService_ListGraphNodes_FullMethodName, &pb.ListGraphNodesRequest{
			Name: g.Name, State: pb.GraphNodeState_GRAPH_NODE_STATE_STARTED, PageSize: startedNodes,
		})
		g.Started = response.Nodes
		return err
	})
}

// Bar leaves the nodes that are not ready blank.
func (g *graph) Bar() []segment {
	c := g.Counts
	return bar(g.Nodes, segment{Class: "ready", count: c.GetCompleted()}, segment{Class: "skipped", count: c.GetDead()},
		segment{Class: "failed", count: c.GetFailed()}, segment{Class: "leased", count: c.GetStarted()}, segment{Class: "pending", count: c.GetReady()})
}
