package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/testing/scratch"
)

var buildRelease = sync.OnceValues(func() (string, error) { return scratch.BuildRelease(Tag) })

// firstBinary is the one that the nodes start with.
func firstBinary(mixed bool) (string, error) {
	binary, err := buildNode()
	if err != nil || !mixed {
		return binary, err
	}
	return buildRelease()
}

// OldNodes returns those that still have the release's binary.
func (b *Testbed) OldNodes() []*Node {
	current, _ := buildNode() // it has been built
	return slices.DeleteFunc(slices.Clone(b.Nodes), func(n *Node) bool { return n.Binary() == current })
}

// Upgrade restarts the node with this tree's binary. It gets SIGTERM, and is killed once ctx ends.
func (n *Node) Upgrade(ctx context.Context) error {
	current, err := buildNode()
	n.MayStop()
	_ = n.Stop(ctx) // a panic on the way out is found in its log
	n.SetBinary(current)
	return errors.Join(err, n.Revive())
}

// atHighestLevel fails unless each node works at the highest format level that any knows.
func (b *Testbed) atHighestLevel(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return b.Each(b.Nodes, func(n *Node) error {
		status, err := n.Admin.Status(ctx, &pb.StatusRequest{})
		for _, member := range status.GetNodes() {
			if member.GetMaxFormatLevel() > status.GetFormatLevel() {
				return fmt.Errorf("%s works at format level %d, and %s knows %d", n.ID, status.GetFormatLevel(), member.GetId(), member.GetMaxFormatLevel())
			}
		}
		return err
	})
}

// AwaitLevel returns once the cluster works at a format level, for a workload whose promise begins there.
func (b *Testbed) AwaitLevel(ctx context.Context, level uint32) error {
	turn := 0
	return Poll(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		turn++
		status, err := b.Nodes[turn%len(b.Nodes)].Admin.Status(ctx, &pb.StatusRequest{})
		if err == nil && status.GetFormatLevel() < level {
			err = fmt.Errorf("the cluster works at format level %d", status.GetFormatLevel())
		}
		return err
	})
}
