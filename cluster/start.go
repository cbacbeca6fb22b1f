package cluster

import (
	"context"
	"errors"
	"io"

	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/fsm"
)

// Start opens the data directory and the Raft and gossip listeners. It does not
// wait for a cluster to form or for a leader.
func Start(cfg Config) (*Node, error) { return startWith(cfg, fsm.New()) }

func startWith(cfg Config, machine *fsm.Machine) (*Node, error) {
	n, err := newNode(cfg, machineState{machine})
	if err != nil {
		return nil, err
	}
	n.machine = machine
	if err := n.start(n.serveTerm); err != nil {
		return nil, err
	}
	return n, nil
}

// serveTerm is the node's termFunc. It does not wait for a commit that is stuck, so sessions end with the
// term. A committer that outlasts it can propose nothing more.
func (n *Node) serveTerm(ctx context.Context, log *proposer) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	c := newCommitter(ctx, log, n.machine, n.gossip, n.Budget(), n.metrics)
	c.holdback = &n.holdback
	n.raiseFirstLevel()
	n.machine.Count(true)
	defer n.machine.Count(false)
	n.committer.Store(c)
	n.leader.announce()
	stopped := make(chan error, 1)
	go func() {
		err := c.run()
		if err != nil && !errors.Is(err, ErrNotLeader) { // else it was never proposed
			n.metrics.failedProposals.Inc()
		}
		stopped <- err
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return nil
	}
}

// OpenSession returns a session that lasts until ctx or the term ends, if this node serves as leader.
func (n *Node) OpenSession(ctx context.Context, principal string) (*Session, bool) {
	c := n.committer.Load()
	if c == nil || c.ctx.Err() != nil {
		return nil, false
	}
	return c.open(ctx, principal), true
}

// Budget returns what the node may hold.
func (n *Node) Budget() memory.Budget {
	budget := memory.Divide(n.cfg.MaxMemory)
	budget.Streams = n.cfg.MaxStreams
	return budget
}

// Machine returns this node's replica, which may be behind the leader's.
func (n *Node) Machine() *fsm.Machine { return n.machine }

// ClusterID is empty until the node has a cluster.
func (n *Node) ClusterID() string { return n.dir.Identity().ClusterID }

// machineState makes an fsm.Machine a stateMachine. The response to an entry is a *fsm.Result.
type machineState struct{ *fsm.Machine }

func (m machineState) Apply(index, term uint64, data []byte) (any, error) {
	return m.Machine.Apply(index, term, data)
}

func (m machineState) Freeze() io.WriterTo { return m.Machine.Freeze() }
