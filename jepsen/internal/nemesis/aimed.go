package nemesis

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/jepsen/internal/proxy"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// lateHeartbeats aims at https://github.com/hashicorp/raft/issues/695, where a successor's heartbeat
// changes a leader's term just as it logs a request. The leader is frozen until it has a successor,
// and wakes to requests and heartbeats at once.
func lateHeartbeats(t *turn) error {
	times := 0
	defer func() { t.note("a leader woke to a successor %d times", times) }()
	return t.repeat(func() error {
		thaw := t.freeze(leader(t))
		ctx, cancel := t.look()
		defer cancel()
		if _, err := t.Leader(ctx); err == nil {
			times++
		}
		t.sleep(between(t.random, time.Millisecond, t.ElectionTimeout/2))
		thaw()
		t.sleep(t.ElectionTimeout)
		return nil
	})
}

// interruptedTransfers aims at https://github.com/hashicorp/raft/issues/696, where a leader that is
// deposed while a transfer waits for its successor refuses every write when it next leads.
func interruptedTransfers(t *turn) error {
	return t.repeat(func() error {
		old := leader(t)
		successor := t.others(old)[:1]
		lag, lagging := proxy.Fault{Block: true}, 2*t.ElectionTimeout
		if t.coin() {
			lag, lagging = proxy.Fault{Delay: t.ElectionTimeout / 5}, between(t.random, time.Millisecond, t.ElectionTimeout)
		}
		catchUp := t.Network.Inject(lag, across(old, successor))
		asking, stopAsking := context.WithCancel(t.ctx)
		var transferring sync.WaitGroup
		transferring.Go(func() { _ = testbed.Poll(asking, func() error { return t.askTransfer(old, successor) }) })
		t.sleep(lagging)
		rejoin := t.Network.Inject(proxy.Fault{Block: true}, across(old, t.others(old)))
		stopAsking()
		catchUp()
		t.sleep(3 * t.ElectionTimeout)
		rejoin()
		transferring.Wait()
		t.note("%v, cut off while handing over to %v, led and committed again: %t", old, successor, t.reinstate(old))
		return nil
	})
}

// reinstate makes a node the leader, and reports whether its log then grows.
func (t *turn) reinstate(old group) bool {
	ctx, cancel := t.look()
	defer cancel()
	if testbed.Poll(ctx, func() error { return t.askTransfer(old, old) }) != nil {
		return false
	}
	before, err := old[0].Admin.HashState(ctx, &pb.HashStateRequest{})
	if err == nil {
		_, err = old[0].Admin.HashState(ctx, &pb.HashStateRequest{MinIndex: before.GetIndex() + 10})
	}
	return err == nil
}

// divergeBehindSnapshot aims at https://github.com/hashicorp/raft/issues/697, where a follower with
// a divergent log is sent snapshots for ever. A leader is cut off with entries that no one else
// has, and comes back once the others have compacted their logs past them.
func divergeBehindSnapshot(t *turn) error {
	const took, installed = "took a snapshot", "installed a snapshot"
	old := leader(t)
	rest := t.others(old)
	writer, err := t.NewClient("raft-697", rest)
	if err != nil {
		return err
	}
	defer writer.Close()
	heal := t.Network.Inject(proxy.Fault{Reject: true}, across(old, rest))
	before := timesLogged(old, installed)
	t.sleep(3 * t.ElectionTimeout)
	ctx, cancel := t.look()
	defer cancel()
	for enough := timesLogged(rest, took) + 2*len(rest); timesLogged(rest, took) < enough && ctx.Err() == nil; {
		writer.GrowLog(ctx, 50)
	}
	heal()
	t.sleep(2 * time.Second)
	t.note("cut off %v; snapshots that it then installed: %d", old, timesLogged(old, installed)-before)
	return nil
}

func timesLogged(g group, event string) (times int) {
	for _, n := range g {
		log, _ := os.ReadFile(n.LogPath)
		times += strings.Count(string(log), event)
	}
	return times
}
