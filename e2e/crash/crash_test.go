//go:build unix

package crash

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

// underLoad runs a scenario during a join, and then checks every tuple and every replica.
func underLoad(t *testing.T, scenario func(*scratch.Cluster, *join)) {
	t.Parallel()
	nodes := scratch.ForTest(t, 3, "--snapshot-bytes=500000")
	j := startJoin(t, nodes, joinShape{clients: 2, producers: 1, consumers: 2, batch: 8, limit: math.MaxInt64, pause: 5 * time.Millisecond})
	j.progress()
	scenario(nodes, j)
	j.progress()
	j.stop().finish()
	checkReplicas(t, nodes)
}

func leaderOf(t testing.TB, nodes *scratch.Cluster) *localcluster.Node {
	t.Helper()
	leader, err := nodes.Leader(testcluster.Context(t))
	check(t, err)
	return leader
}

func followerOf(t testing.TB, nodes *scratch.Cluster) *localcluster.Node {
	return nodes.Nodes[(slices.Index(nodes.Nodes, leaderOf(t, nodes))+1)%len(nodes.Nodes)]
}

func logged(node *localcluster.Node, text string) int {
	log, _ := os.ReadFile(node.LogPath)
	return strings.Count(string(log), text)
}

func checkReplicas(t *testing.T, nodes *scratch.Cluster) {
	ctx := testcluster.Context(t)
	var replicas []pb.ClusterServiceClient
	for _, node := range nodes.Nodes {
		conn, err := grpc.NewClient(node.Address, dial.Options()...)
		check(t, err)
		defer conn.Close()
		replicas = append(replicas, pb.NewClusterServiceClient(conn))
	}
	var index uint64
	hashes := map[uint64][]string{}
	testcluster.Until(t, "the replicas are hashed at one index", func() bool {
		clear(hashes)
		for _, replica := range replicas {
			response, err := replica.HashState(ctx, &pb.HashStateRequest{MinIndex: index}, grpc.WaitForReady(true))
			check(t, err)
			index, hashes[response.Index] = response.Index, append(hashes[response.Index], response.Hash)
		}
		return len(hashes) == 1
	})
	if len(slices.Compact(hashes[index])) != 1 {
		t.Fatalf("the replicas differ at index %d", index)
	}
}

func TestKillingLeadersLosesAndRepeatsNothing(t *testing.T) {
	underLoad(t, func(nodes *scratch.Cluster, j *join) {
		for range 3 {
			leader := leaderOf(t, nodes)
			leader.Kill()
			j.progress()
			check(t, leader.Start())
		}
	})
}

func TestKillingAllNodesAtOnceLosesAndRepeatsNothing(t *testing.T) {
	underLoad(t, func(nodes *scratch.Cluster, j *join) {
		for range 2 {
			nodes.Kill()
			for _, node := range nodes.Nodes {
				check(t, node.Start())
			}
			j.progress()
		}
	})
}

func TestClientsLeaveAFrozenLeader(t *testing.T) {
	underLoad(t, func(nodes *scratch.Cluster, j *join) {
		leader := leaderOf(t, nodes)
		check(t, leader.Pause())
		j.progress()
		check(t, leader.Resume())
	})
}

func TestAWipedNodeRejoinsUnderANewIdentity(t *testing.T) {
	underLoad(t, func(nodes *scratch.Cluster, j *join) {
		wiped, observer := leaderOf(t, nodes), nodes.Client(t)
		voterID := func() string {
			status, err := observer.Status(testcluster.Context(t))
			check(t, err)
			if i := slices.IndexFunc(status.Nodes, func(n client.Node) bool { return n.ID == wiped.ID }); len(status.Nodes) == 3 && status.Nodes[i].Voter {
				return status.Nodes[i].RaftID
			}
			return ""
		}
		before := voterID()
		check(t, wiped.Wipe())
		check(t, wiped.Start())
		testcluster.Until(t, "the node votes under a new identity", func() bool { now := voterID(); return now != "" && now != before })
		// The quorum now needs the new replica.
		nodes.Nodes[(slices.Index(nodes.Nodes, wiped)+1)%3].Kill()
		j.progress()
		check(t, nodes.Nodes[(slices.Index(nodes.Nodes, wiped)+1)%3].Start())
	})
}

func TestAFollowerCaughtUpByASnapshotServesAsLeader(t *testing.T) {
	underLoad(t, func(nodes *scratch.Cluster, j *join) {
		leader, follower := leaderOf(t, nodes), followerOf(t, nodes)
		follower.Kill()
		snapshots := logged(leader, snapshotTaken)
		testcluster.Until(t, "the log has moved on", func() bool { return logged(leader, snapshotTaken) >= snapshots+4 })
		check(t, follower.Start())
		testcluster.Until(t, "the follower installs a snapshot", func() bool { return logged(follower, "installed a snapshot") > 0 })

		conn, err := grpc.NewClient(follower.Address, dial.Options()...)
		check(t, err)
		defer conn.Close()
		testcluster.Until(t, "the follower has caught up and leads", func() bool {
			_, err := pb.NewClusterServiceClient(conn).TransferLeader(testcluster.Context(t), &pb.TransferLeaderRequest{Id: follower.ID})
			return err == nil
		})
		j.progress()
	})
}

func TestWaitingTakesKeepTheirPlacesWhenTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), scratch.ForTest(t, 3)
	b, err := nodes.Client(t).CreateBarrier(ctx, "line", []tensor.Spec{{DType: tensor.Bool}})
	check(t, err)
	keys, got := []string{"0", "1", "2", "3", "4"}, make(chan error)
	for place, key := range keys {
		own := nodes.Client(t).Barrier("line")
		go func() {
			batch, err := own.Take(ctx, 1)
			if err == nil && batch.Tuples[0].Key != key {
				err = fmt.Errorf("take %s got key %s", key, batch.Tuples[0].Key)
			}
			got <- err
		}()
		testcluster.Until(t, "the take is in line", func() bool { info, _ := b.Info(ctx); return info.WaitingTakes == place+1 })
	}
	leaderOf(t, nodes).Kill()
	check(t, b.Insert(ctx, 0, keys, slices.Repeat([]tensor.Tensor{tensor.Scalar(true)}, len(keys))))
	for range keys {
		check(t, <-got)
	}
}

// Not parallel, since the other tests' disk traffic is not what it is about.
func TestASteadyFlowOfTheLargestRequestsCausesNoElection(t *testing.T) {
	ctx, nodes := testcluster.Context(t), scratch.ForTest(t, 3)
	c := nodes.Client(t)
	b, err := c.CreateBarrier(ctx, "large", []tensor.Spec{{DType: tensor.Uint8, Shape: tensor.Shape{1 << 20}}})
	check(t, err)
	before := highestTerm(t, c)
	value := tensor.Vector(slices.Repeat([]uint8{1, 2, 3, 4}, 1<<18))
	keys := strings.Split("abcdefghijklmnop", "")
	for range 10 {
		check(t, b.Insert(ctx, 0, keys, slices.Repeat([]tensor.Tensor{value}, len(keys))))
		batch, err := b.Take(ctx, len(keys))
		check(t, err)
		if !batch.Tuples[len(keys)-1].Values[0].Equal(value) {
			t.Fatal("a value changed")
		}
	}
	if after := highestTerm(t, c); after != before {
		t.Fatalf("the term went from %d to %d", before, after)
	}
}

func highestTerm(t testing.TB, c *client.Client) (term uint64) {
	status, err := c.Status(testcluster.Context(t))
	check(t, err)
	for _, node := range status.Nodes {
		term = max(term, node.Term)
	}
	return term
}
