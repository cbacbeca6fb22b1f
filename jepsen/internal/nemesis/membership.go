package nemesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// awaitWhole skips a fault that takes a disk away, unless every node is a voter.
func (t *turn) awaitWhole() error {
	ctx, cancel := t.look()
	defer cancel()
	if err := testbed.Poll(ctx, func() error { return t.Whole(ctx) }); err != nil {
		return skip(err)
	}
	return nil
}

func leaderOrAny(t *turn) group {
	if t.coin() {
		return leader(t)
	}
	return anyNode(t)
}

// wipe waits for a whole cluster, in which one disk is never the only copy that a majority has.
func wipe(t *turn) error {
	if err := t.awaitWhole(); err != nil {
		return err
	}
	victim := leaderOrAny(t)
	t.note("wiped %v", victim)
	if err := victim[0].Wipe(); err != nil {
		return err
	}
	t.sleep(t.length / 4)
	return victim[0].Revive()
}

// removeAndAdd shrinks the cluster by a running node, and then lets that join again from nothing.
func removeAndAdd(t *turn) error {
	if err := t.awaitWhole(); err != nil {
		return err
	}
	victim := leaderOrAny(t)
	victim[0].MayStop()
	ctx, cancel := t.look()
	defer cancel()
	err := testbed.Poll(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 4*t.ElectionTimeout)
		defer cancel()
		_, err := t.others(victim)[0].Admin.RemoveMember(ctx, &pb.RemoveMemberRequest{Id: victim[0].ID})
		if status.Code(err) == codes.NotFound { // an earlier attempt did it
			return nil
		}
		return err
	})
	if err == nil {
		t.note("removed %v", victim)
	} else {
		t.note("may have removed %v: %v", victim, err) // either way it must be able to come back
	}
	t.hold()
	if err := victim[0].Wipe(); err != nil {
		return err
	}
	return victim[0].Upgrade(ctx) // without it the level may have risen, and the release could not join
}

// replaceUnderFire kills a leader while a wiped node is on its way to replacing its namesake.
func replaceUnderFire(t *turn) error {
	if err := t.awaitWhole(); err != nil {
		return err
	}
	victim := anyNode(t)
	rest := t.others(victim)
	step := []string{"added a non-voter", "removed a member"}[t.random.IntN(2)]
	before := timesLogged(rest, step)
	if err := errors.Join(victim[0].Wipe(), victim[0].Revive()); err != nil {
		return err
	}
	ctx, cancel := t.look()
	defer cancel()
	for timesLogged(rest, step) == before && wait.For(ctx, 5*time.Millisecond) { //nolint:revive // the conditions do the work
	}
	t.note("wiped %v; a leader had %s: %t", victim, step, ctx.Err() == nil)
	return kill(leader)(t)
}

// hangLeadersDisk demands another leader while the first one's disk still hangs.
func hangLeadersDisk(t *turn) error {
	if err := t.awaitWhole(); err != nil {
		return err
	}
	old := leader(t)
	var replaced error
	err := t.withDisks(old, hang, func() {
		ctx, cancel := context.WithTimeout(t.ctx, replacementLimit)
		defer cancel()
		began := time.Now()
		replaced = testbed.Poll(ctx, func() error { return t.ledByAnother(ctx, old) })
		t.note("no sync of %v returns; replaced after %v: %t", old, time.Since(began).Round(100*time.Millisecond), replaced == nil)
		if replaced == nil {
			t.sleep(t.length / 2)
		}
	})
	if replaced != nil && t.ctx.Err() != nil {
		return errors.Join(err, skip(errors.New("the run ended first")))
	}
	t.NoteReplacement(old[0], replaced)
	return err
}

// replacementLimit is far above the stall and the election, and outlasts a fault of the network beside this one.
const replacementLimit = 20 * time.Second

func (t *turn) ledByAnother(ctx context.Context, old group) error {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	if slices.ContainsFunc(t.others(old), func(n *testbed.Node) bool {
		seen, _ := n.Admin.Status(ctx, &pb.StatusRequest{})
		return seen.GetLeader() == n.ID
	}) {
		return nil
	}
	return fmt.Errorf("no node but %v leads", old)
}
