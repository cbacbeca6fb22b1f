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
	// A node that is frozen, slow or cut off does not refuse.
	Refused time.Time
}

type contact struct {
	hangUps, refusals chan struct{}

	mu   sync.Mutex
	term uint64
	Contact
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
	if leader == c.Leader {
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
