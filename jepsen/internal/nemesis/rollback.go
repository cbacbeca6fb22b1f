package nemesis

import (
	"errors"
	"slices"

	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// rollBack starts a node from an old copy of its directory, in a majority of which it alone had the latest
// writes. Every peer has seen it start since the copy, so it can be noticed whatever the network does.
func rollBack(t *turn) error {
	if err := t.awaitWhole(); err != nil {
		return err
	}
	victim := leaderOrAny(t)
	old, err := victim[0].TakeCopy()
	if err != nil {
		return err
	}
	defer old.Discard()
	if err := victim[0].Revive(); err != nil {
		return err
	}
	ctx, cancel := t.look()
	defer cancel()
	if err := testbed.Poll(ctx, old.Noticeable); err != nil {
		return skip(err)
	}
	lagging := t.others(slices.Concat(victim, leader(t)))[:len(t.Nodes)/2]
	t.Kill(lagging)
	t.sleep(t.length / 2)

	// A leader that stays up has matched the victim's log further than it now reaches.
	holders := t.others(slices.Concat(victim, lagging))
	if t.random.IntN(4) == 0 {
		holders = nil
	}
	t.Kill(slices.Concat(victim, holders))
	before := timesLogged(victim, caughtUp)
	if err := errors.Join(old.Restore(), t.Each(slices.Concat(victim, lagging), (*testbed.Node).Revive)); err != nil {
		return err
	}
	t.note("rolled back %v, with %v behind and [%v] down", victim, lagging, holders)
	t.sleep(t.length/2 + 3*t.ElectionTimeout)
	if err := t.Each(holders, (*testbed.Node).Revive); err != nil {
		return err
	}
	// Until then the cluster is a voter short, and the next fault could take a disk that it cannot spare.
	_ = testbed.Poll(t.ctx, func() error {
		if timesLogged(victim, caughtUp) == before {
			return errors.New("it has not caught up")
		}
		return nil
	})
	return nil
}

const caughtUp = "caught up after a rollback"
