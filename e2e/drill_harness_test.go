//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// operator is a user with a cluster of its own, on which it follows docs/operations.md.
type operator struct {
	user
	*scratch.Cluster
	ctx    context.Context
	client *client.Client
}

func newOperator(t *testing.T, nodes int, args ...string) operator {
	t.Helper()
	cluster := scratch.ForTest(t, nodes, args...)
	return operator{user{t: t}.at(cluster.Endpoints()...), cluster, testcluster.Context(t), cluster.Client(t)}
}

func (o operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

// byRole returns the leader, and then the other nodes.
func (o operator) byRole() []*localcluster.Node {
	o.t.Helper()
	leader, err := o.Leader(o.ctx)
	o.must(err)
	i := slices.Index(o.Nodes, leader)
	return slices.Concat(o.Nodes[i:], o.Nodes[:i])
}

// awaitVoters waits until so many nodes are ready, and are the members.
func (o operator) awaitVoters(nodes ...*localcluster.Node) {
	o.t.Helper()
	for _, node := range nodes {
		o.must(node.WaitReady(o.ctx))
	}
	until(o.t, "every member to be a voter that answers", func() bool {
		status, err := o.client.Status(o.ctx)
		return err == nil && len(status.Nodes) == len(nodes) &&
			!slices.ContainsFunc(status.Nodes, func(n client.Node) bool { return !n.Voter || !n.Reachable })
	})
}

func (o operator) awaitExit(node *localcluster.Node, lastWords string) {
	o.t.Helper()
	_, err := node.Wait(o.ctx)
	o.must(err)
	contains(o.t, node.LogTail(1), lastWords)
}

func (o operator) dial(target string, options ...grpc.DialOption) *grpc.ClientConn {
	o.t.Helper()
	options = append(options, grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	conn, err := grpc.NewClient(target, append(dial.Options(), options...)...)
	o.must(err)
	o.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (o operator) replicasAgree() {
	o.t.Helper()
	var replicas []pb.ClusterServiceClient
	for _, node := range o.Nodes {
		replicas = append(replicas, pb.NewClusterServiceClient(o.dial(node.Address)))
	}
	var hashes []string
	until(o.t, "the replicas to be at one index", func() bool {
		var indexes []uint64
		hashes = nil
		for _, replica := range replicas {
			response, err := replica.HashState(o.ctx, &pb.HashStateRequest{})
			o.must(err)
			indexes, hashes = append(indexes, response.Index), append(hashes, response.Hash)
		}
		return len(slices.Compact(indexes)) == 1
	})
	equal(o.t, len(slices.Compact(hashes)), 1)
}

// traffic counts up keys. Each sum must be the one after the last, so a call that fails, is lost or runs twice shows.
type traffic struct {
	operator
	counts  []*atomic.Int64
	stopped atomic.Bool
	failed  context.Context
	callers *errgroup.Group
}

// startTraffic runs the Go client, and so many plain gRPC callers, which balance over the nodes and never retry.
func (o operator) startTraffic(plainCallers int) *traffic {
	t := &traffic{operator: o}
	t.callers, t.failed = errgroup.WithContext(o.ctx)
	store := o.Client(o.t).Job("traffic").Store(0)
	t.count("Go", func(key string) (int64, error) { return store.Add(o.ctx, key, 1) })

	nodes := manual.NewBuilderWithScheme("nodes")
	var addresses []resolver.Address
	for _, address := range o.Endpoints() {
		addresses = append(addresses, resolver.Address{Addr: address})
	}
	nodes.InitialState(resolver.State{Addresses: addresses})
	plain := pb.NewStoreServiceClient(o.dial("nodes:///", grpc.WithResolvers(nodes),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`)))
	for i := range plainCallers {
		t.count(fmt.Sprint("plain ", i), func(key string) (int64, error) {
			response, err := plain.UpdateStore(o.ctx, &pb.UpdateStoreRequest{
				Store: &pb.StoreID{Job: "traffic"}, Operations: []*pb.StoreOperation{{Action: pb.StoreAction_STORE_ACTION_ADD, Key: key, Delta: 1}},
			})
			return append(response.GetResults(), nil)[0].GetNumber(), err
		})
	}
	t.flows()
	return t
}

func (t *traffic) count(key string, add func(key string) (int64, error)) {
	count := new(atomic.Int64)
	t.counts = append(t.counts, count)
	t.callers.Go(func() error {
		for ; !t.stopped.Load(); time.Sleep(5 * time.Millisecond) {
			if sum, err := add(key); err != nil {
				return fmt.Errorf("caller %s: %w", key, err)
			} else if sum != count.Add(1) {
				return fmt.Errorf("caller %s counted %d, and was told %d", key, count.Load(), sum)
			}
		}
		return nil
	})
}

// flows waits until every caller has been served some more.
func (t *traffic) flows() {
	t.t.Helper()
	for _, count := range t.counts {
		target := count.Load() + 3
		until(t.t, "calls to be served", func() bool { return count.Load() >= target || t.failed.Err() != nil })
	}
	t.must(context.Cause(t.failed))
}

func (t *traffic) finish() {
	t.t.Helper()
	t.flows()
	t.stopped.Store(true)
	t.must(t.callers.Wait())
}

func (u user) kv(args ...string) string {
	u.t.Helper()
	return strings.TrimSpace(u.run(append([]string{"kv", "--job=drill"}, args...)...).ok())
}
