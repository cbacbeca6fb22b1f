package nemesis

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

func (t *turn) adjust(g group, change func(*control.Settings)) error {
	return t.Each(g, func(n *testbed.Node) error { return n.Adjust(change) })
}

func soundDisk(s *control.Settings) { s.DiskDelay, s.DiskHung, s.DiskFull = 0, false, false }

func hang(s *control.Settings) { s.DiskHung = true }

// withDisks holds a fault of the disks while act runs.
func (t *turn) withDisks(g group, fault func(*control.Settings), act func()) error {
	err := t.adjust(g, fault)
	act()
	return errors.Join(err, t.adjust(g, soundDisk))
}

func losePower(pick target) func(*turn) error {
	return func(t *turn) error {
		victims := pick(t)
		// With slow syncs, the power mostly fails in the middle of one.
		if err := t.withDisks(victims, func(s *control.Settings) { s.DiskDelay = 10 * time.Millisecond }, func() {
			t.sleep(100 * time.Millisecond)
			t.Kill(victims)
		}); err != nil {
			return err
		}
		for _, n := range victims {
			var torn *rand.Rand
			if t.coin() {
				torn = t.random
			}
			dropped, err := n.LosePower(torn)
			if err != nil {
				return err
			}
			t.note("%s lost %d unsynced pages", n.ID, dropped)
		}
		t.sleep(t.length / 2)
		return t.Each(victims, (*testbed.Node).Revive)
	}
}

func slowDisk(t *turn) error {
	victims, delay := some(t), between(t.random, 10*time.Millisecond, 300*time.Millisecond)
	t.note("each sync of %v takes %v", victims, delay)
	return t.withDisks(victims, func(s *control.Settings) { s.DiskDelay = delay }, t.hold)
}

func hungDisk(t *turn) error {
	victims := some(t)
	t.note("no sync of %v returns", victims)
	return t.withDisks(victims, hang, t.hold)
}

func fullDisk(t *turn) error {
	victims := some(t)
	t.note("each sync of %v fails", victims)
	for _, n := range victims {
		n.MayStop()
	}
	err := t.withDisks(victims, func(s *control.Settings) { s.DiskFull = true }, t.hold)
	// One that has only just met the full disk is still on its way out.
	return errors.Join(err, t.Each(victims, func(n *testbed.Node) error { n.Kill(); return n.Revive() }))
}
