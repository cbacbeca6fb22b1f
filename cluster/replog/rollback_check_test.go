package replog

import (
	"log/slog"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// restartedCheck is that of a node that has restarted in term 3, with a log that ends at entry 2 of that term.
func restartedCheck(t *testing.T) *RollbackCheck {
	dir, err := storage.Open(t.TempDir(), "n1", slog.New(slog.DiscardHandler), func(error) {})
	check(t, err)
	t.Cleanup(func() { check(t, dir.Close()) })
	check(t, dir.Log.SetUint64([]byte("CurrentTerm"), 3))
	check(t, dir.Log.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 3}}))
	dir.Created = false
	c, err := newRollbackCheck(dir, time.Hour, slog.New(slog.DiscardHandler))
	check(t, err)
	return c
}

func (c *RollbackCheck) reviewSteadily(t *testing.T, answers ...*peerpb.DescribeResponse) {
	t.Helper()
	check(t, c.Review(answers, func(term uint64) { t.Errorf("the term was raised to %d", term) }))
}

// They give no sighting, no last term and no word on whether they vote.
func TestARestartedNodeVotesBesideNodesOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	c, peer := restartedCheck(t), &peerpb.Peer{Id: "n2"}
	c.reviewSteadily(t)
	if c.MayElect("n2", "n2", c.log.Last()) {
		t.Error("it votes for a peer that it has not heard")
	}
	check(t, c.Hear("n2", nil))
	c.reviewSteadily(t, &peerpb.DescribeResponse{Node: peer, Term: 3, LastIndex: 2})
	if !c.MayElect("n2", "n2", c.log.Last()) || !c.MayStand() || c.IsSettled() {
		t.Error("with no leader, it should vote, stand and go on checking")
	}
	c.reviewSteadily(t, &peerpb.DescribeResponse{Node: peer, LeaderId: "n2", Term: 3, LastIndex: 2})
	if !c.IsSettled() {
		t.Error("it has the leader's whole log, and has not caught up")
	}
}

func TestARestartedNodeDoesNotWaitForTheLogOfADeposedLeader(t *testing.T) {
	t.Parallel()
	c := restartedCheck(t)
	c.reviewSteadily(t, &peerpb.DescribeResponse{Node: &peerpb.Peer{Id: "n2"}, LeaderId: "n2", Term: 3, LastTerm: 2, LastIndex: 9})
	c.reviewSteadily(t, &peerpb.DescribeResponse{Node: &peerpb.Peer{Id: "n3"}, LeaderId: "n3", Term: 3, LastTerm: 3, LastIndex: 2})
	if !c.IsSettled() {
		t.Error("it has the leader's whole log, and has not caught up")
	}
}

func TestARestartedNodeStopsYieldingToAVoterThatIsNeverElected(t *testing.T) {
	t.Parallel()
	c, better := restartedCheck(t), &peerpb.DescribeResponse{Node: &peerpb.Peer{Id: "n2"}, Voter: true, Term: 3, LastTerm: 3, LastIndex: 9}
	if c.reviewSteadily(t, better); c.MayStand() {
		t.Fatal("it stands against a better log")
	}
	c.patience = 20 * time.Millisecond
	for deadline := time.Now().Add(time.Minute); !c.MayStand(); c.reviewSteadily(t, better) {
		if time.Now().After(deadline) {
			t.Fatal("it never stands")
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
