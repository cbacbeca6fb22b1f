package cluster

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// Raft would take each of these entries, since the node still leads, or leads again.
func TestNothingIsProposedLate(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	node, err := startWith(n.conf, fsm.New())
	noError(t, err)
	n.attach(node)
	rig{n}.leading()
	waitUntil(t, "the term is served", func() bool { return n.committer.Load() != nil })
	g, c := n.reign.Load(), n.committer.Load()
	late := map[string]func() error{
		"a commit": func() error {
			p, err := c.propose(&statepb.Entry{}, nil)
			noError(t, err)
			return p.future.Error()
		},
		"a chore": func() error {
			_, err := g.control(&statepb.Control{Command: &statepb.Control_Audit{Audit: true}})
			return err
		},
		"a barrier": func() error { return g.service.barrier(t.Context()) },
	}
	g.retire()
	<-g.served
	noError(t, g.barrier(t.Context())) // as a transfer does
	last := g.raft.LastIndex()
	for name, propose := range late {
		if err := propose(); !errors.Is(err, ErrNotLeader) || g.raft.LastIndex() != last {
			t.Errorf("%s after retiring: %v, and the log went from %d to %d", name, err, last, g.raft.LastIndex())
		}
	}

	noError(t, n.transport.Nominate(n.id))
	waitUntil(t, "the next term is served", func() bool { return n.committer.Load() != c })
	late["a transfer's barrier"] = func() error { return g.barrier(t.Context()) }
	late["a change of members"] = func() error {
		return g.propose(func() raft.Future { return g.raft.AddNonvoter("late@x", "late@x", 0, 0) }).Error()
	}
	next := n.reign.Load()
	next.retire()
	<-next.served
	noError(t, next.barrier(t.Context()))
	last = g.raft.LastIndex()
	for name, propose := range late {
		if err := propose(); err == nil || g.raft.LastIndex() != last {
			t.Errorf("%s in the next term: %v, and the log went from %d to %d", name, err, last, g.raft.LastIndex())
		}
	}
}
