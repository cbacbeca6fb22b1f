package raftnet

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Contact is what a node knows of the latest leader to have sent it anything.
type Contact struct {
	Leader raft.ServerID
	Heard  time.Time
	// Refused is when its address last turned a connection away, as it does once the process is dead.
	// A node that is frozen, slow or cut off does not refuse. A refusal counts only once the leader's own
	// connections have ended, so by then Raft has stored all that it sent, and the log stands still.
	Refused time.Time
}

type contact struct {
	hangUps, refusals chan struct{}

	mu   sync.Mutex
	term uint64
	Contact
	open map[digest]int // how many connections each peer has to this node
	// premature says that the leader refused while it had some, so the end of any calls for another probe.
	premature bool
}

func (c *contact) opened(peer digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[peer]++
}

// closed mostly ignores a connection that was never used, or two nodes could answer probe with probe.
func (c *contact) closed(peer digest, used bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[peer]--; c.open[peer] == 0 {
		delete(c.open, peer)
	}
	if used || c.premature {
		c.premature = false
		signal(c.hangUps)
	}
}

func (c *contact) hear(leader raft.ServerID, term uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if term >= c.term {
		c.term, c.Contact = term, Contact{Leader: leader, Heard: time.Now()}
	}
}

func (c *contact) refusedBy(leader raft.ServerID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if leader != c.Leader {
		return
	}
	if c.premature = c.open[digestOf(leader)] > 0; !c.premature {
		c.Refused = time.Now()
		signal(c.refusals)
	}
}

// LeaderContact returns the present Contact.
func (t *Transport) LeaderContact() Contact {
	t.contact.mu.Lock()
	defer t.contact.mu.Unlock()
	return t.contact.Contact
}

// Refusals signals that Contact.Refused has changed.
func (t *Transport) Refusals() <-chan struct{} { return t.contact.refusals }

// probeOnHangUps tries the leader's address whenever a connection from a peer ends.
func (t *Transport) probeOnHangUps() {
	for {
		select {
		case <-t.contact.hangUps:
		case <-t.ctx.Done():
			return
		}
		last := t.LeaderContact()
		if last.Leader == "" {
			continue
		}
		conn, err := t.stream.Dial(raft.ServerAddress(last.Leader), 0)
		if err == nil {
			_ = conn.Close()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, context.DeadlineExceeded) {
			t.contact.refusedBy(last.Leader)
		}
	}
}

// signal never blocks: signals merge.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
