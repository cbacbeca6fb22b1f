package client

import (
	"context"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// FunctionInfo describes a function: a set of nodes under a name, which [Client.StartStep] runs.
type FunctionInfo struct {
	Name string
	// Nodes counts its nodes.
	Nodes int
	// Bytes is what its layout counts against [Limits].StateBytes, once for all its steps.
	Bytes int64
}

// AddFunction checks nodes and keeps them under a name. It fails as [Client.CreateGraph] does.
func (c *Client) AddFunction(ctx context.Context, name string, nodes []GraphNode) error {
	messages, err := graphNodesToProto(nodes)
	if err == nil {
		_, err = invoke[pb.AddFunctionResponse](ctx, c, pb.GraphService_AddFunction_FullMethodName, &pb.AddFunctionRequest{Name: name, Nodes: messages})
	}
	return err
}

// FindFunction returns a function's nodes, or [ErrNotFound].
func (c *Client) FindFunction(ctx context.Context, name string) ([]GraphNode, error) {
	response, err := invoke[pb.GetFunctionResponse](ctx, c, pb.GraphService_GetFunction_FullMethodName, &pb.GetFunctionRequest{Name: name})
	return convertAll(response.GetNodes(), graphNode), err
}

// RemoveFunction frees a function's name. The steps that run it go on.
func (c *Client) RemoveFunction(ctx context.Context, name string) error {
	_, err := invoke[pb.RemoveFunctionResponse](ctx, c, pb.GraphService_RemoveFunction_FullMethodName, &pb.RemoveFunctionRequest{Name: name})
	return err
}

// Functions yields the functions whose names start with prefix, in the order of their names.
func (c *Client) Functions(ctx context.Context, prefix string) iter.Seq2[FunctionInfo, error] {
	convert := func(f *pb.Function) FunctionInfo {
		return FunctionInfo{Name: f.GetName(), Nodes: int(f.GetNodes()), Bytes: f.GetBytes()}
	}
	return paged(convert, func(token string) ([]*pb.Function, string, error) {
		response, err := invoke[pb.ListFunctionsResponse](ctx, c, pb.GraphService_ListFunctions_FullMethodName,
			&pb.ListFunctionsRequest{Prefix: prefix, PageToken: token})
		return response.GetFunctions(), response.GetNextPageToken(), err
	})
}
