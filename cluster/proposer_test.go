package cluster

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog"
)

// Raft would take each of these entries, since the node still leads, or leads again.
func TestNothingIsProposedLate(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	n.up()
	term := rig{n}.leading().Log.LatestTerm()
	late := map[string]func() error{
		"a commit": func() error { return term.Service.Apply(nil).Error() },
		"maintenance": func() error {
			_, err := term.Service.Commit(t.Context(), nil)
			return err
		},
		"a barrier": func() error { return term.Service.Barrier(t.Context()) },
	}
	term.StopService()
	<-term.Served
	noError(t, term.Barrier(t.Context())) // as a transfer does
	last := n.Log.Raft().LastIndex()
	for name, propose := range late {
		if err := propose(); !errors.Is(err, replog.ErrNotLeader) || n.Log.Raft().LastIndex() != last {
			t.Errorf("%s after the service stopped: %v, and the log went from %d to %d", name, err, last, n.Log.Raft().LastIndex())
		}
	}

	noError(t, n.Log.Transport.Nominate(n.Log.ID))
	waitUntil(t, "the next term is served", func() bool { return n.Log.LatestTerm() != term })
	late["a transfer's barrier"] = func() error { return term.Barrier(t.Context()) }
	late["a change of members"] = func() error {
		return term.ChangeMembers(func(r *raft.Raft) raft.Future { return r.AddNonvoter("late@x", "late@x", 0, 0) })
	}
	next := n.Log.LatestTerm()
	next.StopService()
	<-next.Served
	noError(t, next.Barrier(t.Context()))
	last = n.Log.Raft().LastIndex()
	for name, propose := range late {
		if err := propose(); err == nil || n.Log.Raft().LastIndex() != last {
			t.Errorf("%s in the next term: %v, and the log went from %d to %d", name, err, last, n.Log.Raft().LastIndex())
		}
	}
}
