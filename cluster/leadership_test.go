package cluster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dfnode/dfnode/cluster/replog"
)

// flood is a TermFunc that writes as fast as it can.
func flood(size int) replog.TermFunc {
	data := make([]byte, size)
	return func(ctx context.Context, log *replog.Proposer) error {
		for ctx.Err() == nil {
			if _, err := log.Commit(ctx, data); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestEachTermIsServedOnceAndAlone(t *testing.T) {
	t.Parallel()
	n := newRigNode(t, "solo")
	var serving, latest atomic.Uint64
	n.serve = func(ctx context.Context, log *replog.Proposer) error {
		term := log.Number
		if serving.Add(1) != 1 || latest.Swap(term) >= term {
			t.Errorf("term %d overlaps or repeats another", term)
		}
		<-ctx.Done()
		time.Sleep(3 * time.Millisecond) // slow to leave
		serving.Store(0)
		return ctx.Err()
	}
	n.up()
	for round := range 20 {
		before := rig{n}.leading().Log.Raft().CurrentTerm()
		for range 1 + round%3 { // the lead is lost and regained in an instant
			noError(t, n.Log.Transport.Nominate(n.Log.ID))
		}
		waitUntil(t, "the new term is served", func() bool { return latest.Load() > before && latest.Load() == n.Log.LedTerm() })
	}
	node := n.Node
	n.down()
	if _, known, _ := node.Peers.Leader(); serving.Load() != 0 || node.Err() != nil || known {
		t.Fatalf("after Close: %d serving, error %v, leader known %t", serving.Load(), node.Err(), known)
	}
}

func TestLeaderChangeIsSignalled(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	old := nodes.leading()
	follower := nodes.without(old)[0]
	old.down()
	for {
		leader, known, changed := follower.Peers.Leader()
		if known && leader.Name != old.conf.Name {
			if leader.Self != (leader.Name == follower.conf.Name) || leader.Self != (leader.Address == follower.conf.Listen) {
				t.Fatalf("the leader is %+v", leader)
			}
			return
		}
		select {
		case <-changed:
		case <-time.After(rigPatience):
			t.Fatal("no change was signalled")
		}
	}
}

// No timeout elects anyone here, so only a transfer can.
func TestTransferLeadershipUnderLoad(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 2, func(c *Config) { c.ElectionTimeout = rigPatience })
	nodes[0].conf.Expect, nodes[0].conf.Join, nodes[1].conf.Expect = 0, nil, 0
	for _, n := range nodes {
		n.serve = flood(50)
		n.up()
	}
	nodes.awaitVoters()
	for round := range 6 {
		leader := nodes.leading()
		successor := nodes.without(leader)[0]
		if err := successor.Membership.TransferLeadership(t.Context(), ""); !errors.Is(err, replog.ErrNotLeader) {
			t.Fatalf("on a follower: %v", err)
		}
		noError(t, leader.Membership.TransferLeadership(t.Context(), []string{"", successor.conf.Name}[round%2]))
		if got := nodes.leading(); got != successor {
			t.Fatalf("%s leads, not %s", got.conf.Name, successor.conf.Name)
		}
	}
}

func TestFailedTransfersLeaveAServingLeader(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 3)
	var interrupt atomic.Pointer[context.CancelFunc]
	var serving atomic.Int64
	for _, n := range nodes {
		n.serve = func(ctx context.Context, _ *replog.Proposer) error {
			serving.Add(1)
			defer serving.Add(-1)
			<-ctx.Done()
			if cancel := interrupt.Load(); cancel != nil {
				(*cancel)()
			}
			return nil
		}
		n.up()
	}
	nodes.awaitVoters()
	for range 3 { // interrupted just after the leader stops serving
		ctx, cancel := context.WithCancel(t.Context())
		interrupt.Store(&cancel)
		if err := nodes.leading().Membership.TransferLeadership(ctx, ""); err == nil {
			t.Error("an interrupted transfer succeeded")
		}
		waitUntil(t, "a leader serves again", func() bool { return serving.Load() == 1 })
		nodes.write(1, 50)
	}
	absent := nodes.without(nodes.leading())[0]
	absent.down()
	for name, cause := range map[string]string{"n9": "no voter is called", absent.conf.Name: "reachable and up to date"} {
		waitUntil(t, "the leader says "+cause, func() bool {
			err := nodes.leading().Membership.TransferLeadership(t.Context(), name)
			return err != nil && strings.Contains(err.Error(), cause)
		})
	}
	nodes.write(1, 50)
}
