package nemesis

import (
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/faulthook/control"
	"github.com/dfnode/dfnode/jepsen/internal/proxy"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// lateHeartbeats aims at https://github.com/hashicorp/raft/issues/695, where a heartbeat handled
// beside Raft's main loop races with a change of term. The leader's heartbeats are held back, and
// let go while the others elect, with slow disks to stretch their writes of the term.
func lateHeartbeats(t *turn) error {
	rounds := 0
	defer func() { t.note("%d times, held a leader's heartbeats into the next election", rounds) }()
	return t.withDisks(t.Nodes, func(s *control.Settings) { s.DiskDelay = 15 * time.Millisecond }, func() {
		_ = t.repeat(func() error {
			rounds++
			old := leader(t)
			rest := t.others(old)
			release := t.Network.Inject(proxy.Fault{Block: true}, from(old, rest))
			t.sleep(between(t.random, t.ElectionTimeout, 5*t.ElectionTimeout/2))
			release()
			t.sleep(t.ElectionTimeout / 2)
			return nil
		})
	})
}

// interruptedTransfers aims at https://github.com/hashicorp/raft/issues/696, where a leader that
// loses its place in mid-transfer refuses every write when it next leads. So after each
// interruption, that node is made leader again.
func interruptedTransfers(t *turn) error {
	return t.repeat(func() error {
		old := leader(t)
		successor := t.others(old)[:1]
		// With the successor behind, the transfer lasts long enough to be interrupted.
		catchUp := t.Network.Inject(proxy.Fault{Delay: t.ElectionTimeout / 5}, across(old, successor))
		var transferring sync.WaitGroup
		var outcome error
		transferring.Go(func() { outcome = t.askTransfer(old, successor) })
		t.sleep(between(t.random, time.Millisecond, t.ElectionTimeout))
		var undo func()
		switch t.random.IntN(3) {
		case 0:
			undo = t.freeze(old)
		case 1:
			undo = t.freeze(successor)
		default:
			undo = t.Network.Inject(proxy.Fault{Block: true}, across(old, t.others(old)))
		}
		t.sleep(3 * t.ElectionTimeout)
		undo()
		catchUp()
		transferring.Wait()
		ctx, cancel := t.look()
		defer cancel()
		back := testbed.Poll(ctx, func() error { return t.askTransfer(old, old) })
		t.note("%v to %v: interrupted %t, led again %t", old, successor, outcome != nil, back == nil)
		t.sleep(t.ElectionTimeout)
		return nil
	})
}

// divergeBehindSnapshot aims at https://github.com/hashicorp/raft/issues/697, where a follower with
// a divergent log is sent snapshots for ever. A leader is cut off with entries that no one else
// has, and comes back once the others have compacted their logs past them.
func divergeBehindSnapshot(t *turn) error {
	const took, installed = "took a snapshot", "installed a snapshot"
	old := leader(t)
	rest := t.others(old)
	heal := t.Network.Inject(proxy.Fault{Reject: true}, across(old, rest))
	before := timesLogged(old, installed)
	t.sleep(3 * t.ElectionTimeout)
	compacted := t.awaitLogged(rest, took, timesLogged(rest, took)+2*len(rest))
	heal()
	if compacted {
		t.awaitLogged(old, installed, before+1)
		t.sleep(time.Second)
	}
	t.note("cut off %v; the others compacted %t; snapshots it then installed: %d", old, compacted, timesLogged(old, installed)-before)
	return nil
}

func (t *turn) awaitLogged(g group, event string, times int) bool {
	ctx, cancel := t.look()
	defer cancel()
	return testbed.Poll(ctx, func() error {
		if timesLogged(g, event) < times {
			return errors.New("not yet")
		}
		return nil
	}) == nil
}

func timesLogged(g group, event string) (times int) {
	for _, n := range g {
		log, _ := os.ReadFile(n.LogPath)
		times += strings.Count(string(log), event)
	}
	return times
}
