package nemesis

import (
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

func kill(pick target) func(*turn) error {
	return func(t *turn) error {
		victims := pick(t)
		t.note("killed %v", victims)
		t.Kill(victims)
		t.hold()
		return t.Each(victims, (*testbed.Node).Revive)
	}
}

func pause(pick target) func(*turn) error {
	return func(t *turn) error {
		victims := pick(t)
		t.note("paused %v", victims)
		resume := t.freeze(victims)
		t.hold()
		resume()
		return nil
	}
}

// freeze passes over a node that has crashed, which is on record.
func (t *turn) freeze(g group) (resume func()) {
	_ = t.Each(g, (*testbed.Node).Pause)
	return func() { _ = t.Each(g, (*testbed.Node).Resume) }
}

func longOutage(t *turn) error {
	majority := func(t *turn) group { return t.others(minority(t)) }
	if t.coin() {
		return pause(everyone)(t)
	}
	return kill(majority)(t)
}
