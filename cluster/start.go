package cluster

import (
	"context"
	"io"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/fsm"
)

// Start opens the data directory and the Raft and gossip listeners. It does not
// wait for a cluster to form or for a leader.
func Start(cfg Config) (*Node, error) {
	machine := fsm.New()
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

// serveTerm is the node's termFunc.
func (n *Node) serveTerm(ctx context.Context, _ *raft.Raft, _ uint64) error {
	<-ctx.Done()
	return nil
}

// machineState makes an fsm.Machine a stateMachine. The response to an entry is a *fsm.Result.
type machineState struct{ *fsm.Machine }

func (m machineState) Apply(index, term uint64, data []byte) (any, error) {
	return m.Machine.Apply(index, term, data)
}

func (m machineState) Freeze() io.WriterTo { return m.Machine.Freeze() }
