//go:build unix

package conformance

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// brief is the timeout of a call that is meant to run out.
const brief = 300 * time.Millisecond

// awaitOutcome repeats a brief call, whose first tries may end before the client has heard from any node.
func (r *trial) awaitOutcome(p *process, command, want string) {
	r.t.Helper()
	r.until(fmt.Sprintf("%s gives %s", command, want), func() bool { return p.send(brief, command).outcome() == want })
}

func TestRefusalsHaveTheirKindsAndFacts(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		p := r.start(r.Endpoints()...)
		p.send(0, "insert a b a").gets("duplicate 2")
		r.awaitOutcome(p, "take", "timeout")
		r.awaitTakers(0)
		p.send(0, "take")
		r.awaitTakers(1)
		must(r.t, r.queue.Close(r.ctx))
		p.gets("drained")
		p.send(0, "insert a").gets("closed 0")
		must(r.t, r.queue.Delete(r.ctx))
		p.send(0, "take").gets("not-found")
	})
}

func TestACallWhoseReplyIsLostActsOnce(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		p, link := r.startLinked()
		link.loseReplies.Store(true)
		p.send(0, "add n")
		_, err := r.store.Get(r.ctx, "n")
		must(r.t, err)
		link.heal()
		p.gets("1")
		p.send(0, "add n").gets("2")
	})
}

func TestAnUnknownOutcomeIsResumedAndActsOnce(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		p, link := r.startLinked()
		for i, lose := range []*atomic.Bool{&link.loseRequests, &link.loseReplies} {
			lose.Store(true)
			p.send(brief, "add n").gets("unknown")
			link.heal()
			p.send(0, "resume").gets(fmt.Sprint(i + 1))
		}
		p.send(0, "add n").gets("3")
	})
}

func TestWaitsKeepTheirPlacesWhenTheLeaderDies(t *testing.T) {
	forEachLibrary(t, 3, func(r *trial) {
		first, second := r.start(r.Endpoints()...), r.start(r.Endpoints()...)
		first.send(0, "take")
		r.awaitTakers(1)
		second.send(0, "take")
		r.awaitTakers(2)
		leader, err := r.Leader(r.ctx)
		must(r.t, err)
		leader.Kill()
		r.push("a")
		first.gets("a")
		r.push("b")
		second.gets("b")
	})
}

func TestAWaitThatWasDroppedForAbsenceLinesUpAgain(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		p, link := r.startLinked()
		p.send(0, "take")
		r.awaitTakers(1)
		link.loseRequests.Store(true)
		r.awaitTakers(0)
		r.push("a")
		link.heal()
		p.gets("a")
	})
}

func TestAFrozenCallerConsumesNothing(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		frozen, next := r.start(r.Endpoints()...), r.start(r.Endpoints()...)
		frozen.send(0, "take")
		r.awaitTakers(1)
		next.send(0, "take")
		r.awaitTakers(2)
		must(r.t, frozen.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(frozen.Process.Pid, nil, syscall.WUNTRACED, nil)
		must(r.t, err)
		r.push("a")
		next.gets("a")
		must(r.t, frozen.Process.Signal(syscall.SIGCONT))
		r.push("b")
		frozen.gets("b")
	})
}

func TestAnOutageIsNamedAndOutlasted(t *testing.T) {
	forEachLibrary(t, 2, func(r *trial) {
		p := r.start(r.Endpoints()...)
		r.Nodes[0].Kill()
		r.awaitOutcome(p, "get k", "no-quorum")
		r.Nodes[1].Kill()
		r.awaitOutcome(p, "get k", "unreachable")
		p.send(0, "add n")
		for _, node := range r.Nodes {
			must(r.t, node.Start())
		}
		p.gets("1")
	})
}

func TestANodeWithoutRoomIsALimitAndIsOutlasted(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		p := r.start(r.Endpoints()...)
		r.awaitOutcome(p, "add n", "limit")
		p.send(0, "add n")
		must(r.t, r.observer.Close())
		p.gets("1")
	}, "--max-streams=1")
}

// Each message takes longer than a client waits for an answer that shows no progress.
func TestLargeMessagesGetThroughASlowLink(t *testing.T) {
	forEachLibrary(t, 1, func(r *trial) {
		const size = 15 << 20
		must(r.t, r.store.Set(r.ctx, "down", make([]byte, size)))
		up, upLink := r.startLinked()
		down, downLink := r.startLinked()
		upLink.bytesPerSecond.Store(768 << 10)
		downLink.bytesPerSecond.Store(768 << 10)
		up.send(0, fmt.Sprint("set up ", size))
		down.send(0, "get down").gets(fmt.Sprint(size))
		up.gets("done")
		if value, err := r.store.Get(r.ctx, "up"); err != nil || len(value) != size {
			r.t.Fatalf("%d bytes went up: %v", len(value), err)
		}
	})
}
