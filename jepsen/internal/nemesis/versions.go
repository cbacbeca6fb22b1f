package nemesis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// upgradeFault is that of mixed versions. With it, the nodes start as the last release.
var upgradeFault = Fault{Name: "upgrade", Layer: Versions, strike: upgrade, length: 2 * time.Second}

// upgrade restarts one old node with the new binary, and has each version lead the other.
func upgrade(t *turn) error {
	old := group(shuffled(t.random, t.OldNodes()))
	if len(old) == 0 {
		return skip(errors.New("every node is upgraded"))
	}
	ctx, cancel := t.look()
	defer cancel()
	if t.coin() {
		t.note("killed and upgraded %v", old[:1])
		old[0].Kill()
	} else {
		t.note("stopped and upgraded %v", old[:1])
	}
	if err := old[0].Upgrade(ctx); err != nil {
		return err
	}
	for successor := range slices.Chunk(old[:min(len(old), 2)], 1) {
		t.note("%v leads: %t", successor, t.makeLeader(successor) == nil)
		t.sleep(t.length / 2)
	}
	return nil
}

// makeLeader soon gives up, since another fault may be in the way.
func (t *turn) makeLeader(successor group) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.length)
	defer cancel()
	return testbed.Poll(ctx, func() error { return t.askTransfer(successor, successor) })
}

// upgradeIfDue does not leave upgrades to the deck, which has too few. They are spread over the run, so
// that faults meet every mix of versions, and the rise of the level.
func upgradeIfDue(ctx context.Context, bed *testbed.Testbed) error {
	for ctx.Err() == nil {
		left := len(bed.OldNodes())
		done := len(bed.Nodes) - left
		if left == 0 || bed.Recorder.Now() < bed.Duration*time.Duration(done)/time.Duration(len(bed.Nodes)+1) {
			break
		}
		if err := (blow{upgradeFault, bed.Seed + uint64(done)}).land(ctx, bed); err != nil {
			return err
		}
	}
	return nil
}

// FinishUpgrade upgrades the nodes for which the run left no time.
func FinishUpgrade(bed *testbed.Testbed) error {
	ended, end := context.WithCancel(context.Background())
	end()
	for left := range bed.OldNodes() {
		if err := (blow{upgradeFault, bed.Seed + uint64(left)}).land(ended, bed); err != nil {
			return err
		}
	}
	return nil
}
