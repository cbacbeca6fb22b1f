package client_test

import (
	"context"
	"testing"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestNodesGiveValuesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	c, ctx, f := testcluster.Start(t, 1).Client(t), testcluster.Context(t), fixture{t: t}
	g, err := c.CreateGraph(ctx, "g", []client.GraphNode{{Name: "a"}}, client.GraphOptions{})
	f.is(err, nil)
	values := []tensor.Tensor{tensor.Scalar("done")}
	f.is(g.Work(ctx, client.ClaimOptions{}, func(context.Context, *client.Claim) (client.GraphResult, error) {
		return client.GraphResult{Values: values}, nil
	}), nil)
	f.same(len(collect(f, g.Nodes(ctx, client.NodesOptions{State: client.GraphNodeReady}))), 0)
	f.same(len(collect(f, g.Nodes(ctx, client.NodesOptions{}))[0].Values), 0)
	f.same(collect(f, g.Nodes(ctx, client.NodesOptions{State: client.GraphNodeCompleted, WithValues: true}))[0].Values, values)
}
