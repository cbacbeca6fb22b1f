package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
)

const (
	// askLimit outlasts the second for which Status waits on silent members.
	askLimit = 2 * time.Second
	// hashLead is how far ahead of the log a hash is asked for, so that the request arrives first.
	hashLead      = 10
	hashInterval  = 200 * time.Millisecond
	shortestStall = 100 * time.Millisecond
)

// Leader returns the first node to say that it leads.
func (b *Testbed) Leader(ctx context.Context) (*Node, error) {
	ctx, found := context.WithCancel(ctx)
	defer found()
	leaders := make(chan *Node, len(b.Nodes))
	_ = b.Each(b.Nodes, func(n *Node) error {
		return Poll(ctx, func() error {
			if status, _ := n.Admin.Status(ctx, &pb.StatusRequest{}); status.GetLeader() != n.ID {
				return errors.New("it does not lead")
			}
			leaders <- n
			found()
			return nil
		})
	})
	if len(leaders) == 0 {
		return nil, errors.New("no node leads")
	}
	return <-leaders, nil
}

// Whole fails unless each node sees all the nodes, and no others, as voters.
func (b *Testbed) Whole(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return b.Each(b.Nodes, func(n *Node) error {
		status, err := n.Admin.Status(ctx, &pb.StatusRequest{})
		if err != nil {
			return fmt.Errorf("%s: %w", n.ID, err)
		}
		members := status.GetNodes()
		if len(members) != len(b.Nodes) || slices.ContainsFunc(members, func(m *pb.Node) bool { return !m.GetVoter() || !m.GetReachable() }) {
			return fmt.Errorf("%s sees the members %v", n.ID, members)
		}
		return nil
	})
}

// NoteStalls records when this process is kept waiting, until ctx ends. That excuses no violation, but
// tells a starved machine from a stuck cluster.
func (b *Testbed) NoteStalls(ctx context.Context) {
	for due := b.Recorder.Now() + pollInterval; wait.For(ctx, pollInterval); due = b.Recorder.Now() + pollInterval {
		if b.Recorder.Now()-due > shortestStall {
			b.Recorder.Add(history.Op{Source: history.Stalls, Kind: "stall", Call: due, Outcome: history.OK})
		}
	}
}

// SampleHashes records the replicas' hashes at common indexes until ctx ends.
func (b *Testbed) SampleHashes(ctx context.Context) {
	for wait.For(ctx, hashInterval) {
		b.hashAhead(ctx, func() {})
	}
}

// hashAhead returns the indexes at which the nodes hashed, once the log has grown a little.
func (b *Testbed) hashAhead(ctx context.Context, grow func()) (indexes []uint64) {
	latest := slices.Max(append(b.hashAt(ctx, 0, hashInterval), 0))
	var growing sync.WaitGroup
	defer growing.Wait()
	growing.Go(grow)
	return b.hashAt(ctx, latest+hashLead, askLimit)
}

func (b *Testbed) hashAt(ctx context.Context, index uint64, limit time.Duration) (indexes []uint64) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var mu sync.Mutex
	_ = b.Each(b.Nodes, func(n *Node) error {
		call := b.Recorder.Now()
		hash, err := n.Admin.HashState(ctx, &pb.HashStateRequest{MinIndex: index})
		if err == nil {
			output := history.Encode(check.Hash{Index: hash.GetIndex(), Hash: hash.GetHash()})
			b.Recorder.Add(history.Op{Source: history.Replicas, Actor: n.ID, Kind: "hash", Call: call, Output: output, Outcome: history.OK})
			mu.Lock()
			defer mu.Unlock()
			indexes = append(indexes, hash.GetIndex())
		}
		return err
	})
	return indexes
}

// Recover waits until the cluster is whole and every node applies new entries, and records whether it came to that.
func (b *Testbed) Recover(ctx context.Context) error {
	c, err := b.NewClient("recovery", b.Nodes)
	if err := errors.Join(err, b.Each(b.Nodes, (*Node).Revive)); err != nil {
		return err
	}
	defer c.Close()
	grow := func() { c.GrowLog(ctx, 2*hashLead) }
	op := history.Op{Source: history.Nodes, Actor: "the cluster", Kind: check.Recover, Call: b.Recorder.Now(), Outcome: history.OK}
	if err := Poll(ctx, func() error {
		if err := errors.Join(b.Whole(ctx), b.atHighestLevel(ctx)); err != nil {
			return err
		}
		if indexes := b.hashAhead(ctx, grow); len(indexes) < len(b.Nodes) || slices.Min(indexes) != slices.Max(indexes) {
			return fmt.Errorf("of %d nodes, those that keep up hashed at the indexes %v", len(b.Nodes), indexes)
		}
		return nil
	}); err != nil {
		op.Outcome, op.Note = history.Failed, err.Error()
	}
	b.Recorder.Add(op)
	return nil
}

// NoteReplacement records whether a leader with a hung disk was replaced.
func (b *Testbed) NoteReplacement(old *Node, failure error) {
	op := history.Op{Source: history.Nodes, Actor: old.ID, Kind: check.Depose, Call: b.Recorder.Now(), Outcome: history.OK}
	if failure != nil {
		op.Outcome, op.Note = history.Failed, failure.Error()
	}
	b.Recorder.Add(op)
}
