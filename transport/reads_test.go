package transport_test

import (
	"sync"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func TestReadsAddNothingToTheLog(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3, testcluster.Steady)
	leader := nodes.Leader()
	c := nodes.Client(t, leader)
	lastEntry := func() uint64 {
		status, err := c.Status(ctx)
		check(t, err)
		return status.Nodes[leader].AppliedIndex
	}
	testcluster.Until(t, "the level has risen", func() bool {
		status, err := c.Status(ctx)
		return err == nil && status.FormatLevel > 1
	})
	before := lastEntry()
	for range 200 {
		_, _, err := c.Limits(ctx)
		check(t, err)
	}
	if after := lastEntry(); after != before {
		t.Errorf("the log grew from %d to %d", before, after)
	}
}

func TestAFollowerTellsOfTheNextLeader(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 3)
	leader := nodes.Leader()
	follower := pb.NewStreamServiceClient(connect(t, nodes.Endpoints()[(leader+1)%3]))
	stream, err := follower.Stream(ctx)
	check(t, err)
	greeting, err := stream.Recv()
	check(t, err)
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() { nodes.Stop(leader) })
	next, err := follower.AwaitLeader(ctx, &pb.AwaitLeaderRequest{Replaced: greeting.Leader})
	check(t, err)
	if old := greeting.Leader; old.Term == 0 || next.Leader.Term <= old.Term || next.Leader.Id == old.Id {
		t.Errorf("%v followed %v", next.Leader, old)
	}
}
