package replog

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// Proposer is the only way into the log for the goroutines of a term. Raft would take their entries
// whenever this node leads, also in a later term.
type Proposer struct {
	log     *Log
	raft    *raft.Raft
	Number  uint64
	Context context.Context // nothing is proposed once it has ended

	handing sync.RWMutex // held for reading while an entry is handed to Raft
	// quickest are the other voters, those first that were first to confirm.
	quickest []raft.ServerID
}

// propose calls begin, which hands Raft an entry, or else returns a future that has failed with ErrNotLeader.
func (p *Proposer) propose(begin func() raft.Future) raft.Future {
	p.handing.RLock()
	defer p.handing.RUnlock()
	if p.Context.Err() != nil || !p.Leads() {
		return notProposed{}
	}
	return begin()
}

// drain returns, after Context has ended, once Raft has taken or refused the last entry. It waits for no
// commit, since Raft can leave one unanswered at shutdown.
func (p *Proposer) drain() {
	p.handing.Lock()
	defer p.handing.Unlock()
}

// Leads reports whether this node still leads the term.
func (p *Proposer) Leads() bool { return termLed(p.raft) == p.Number }

// Apply proposes a command, and does not wait.
func (p *Proposer) Apply(data []byte) raft.ApplyFuture {
	return p.propose(func() raft.Future { return p.raft.Apply(data, 0) }).(raft.ApplyFuture)
}

// Barrier commits an entry, which proves that the term is not over.
func (p *Proposer) Barrier(ctx context.Context) error {
	begin := func() raft.Future { return p.raft.Barrier(0) }
	if err := awaitFuture(ctx, func() raft.Future { return p.propose(begin) }); err != nil {
		return err
	}
	if !p.Leads() {
		return ErrNotLeader
	}
	return nil
}

// Confirm returns nil once a majority of the voters has been in this term since the call, so that no later
// leader had been elected by then. It writes nothing. Calls must not overlap.
func (p *Proposer) Confirm() error {
	for p.Context.Err() == nil && p.Leads() {
		voters := p.log.Voters()
		needed := len(voters)/2 + 1
		p.quickest = slices.DeleteFunc(p.quickest, func(id raft.ServerID) bool { return !HasServer(voters, id) })
		for _, voter := range voters {
			if voter.ID == p.log.ID {
				needed--
			} else if !slices.Contains(p.quickest, voter.ID) {
				p.quickest = append(p.quickest, voter.ID)
			}
		}
		round, cancel := context.WithTimeout(p.Context, p.log.cfg.ElectionTimeout) // the voters may change
		confirmed := p.log.Transport.Confirm(round, p.Number, p.quickest, needed)
		if cancel(); confirmed && p.Leads() {
			return nil
		}
	}
	return ErrNotLeader
}

// Commit proposes a command and returns the state machine's result. After an error, it may still be committed.
func (p *Proposer) Commit(ctx context.Context, data []byte) (any, error) {
	var future raft.ApplyFuture
	if err := awaitFuture(ctx, func() raft.Future { future = p.Apply(data); return future }); err != nil {
		return nil, err
	}
	return future.Response(), nil
}

// ChangeMembers commits a change of the configuration. It waits for as long as the term lasts.
func (p *Proposer) ChangeMembers(change func(*raft.Raft) raft.Future) error {
	return awaitFuture(p.Context, func() raft.Future { return p.propose(func() raft.Future { return change(p.raft) }) })
}

type notProposed struct{}

func (notProposed) Error() error  { return ErrNotLeader }
func (notProposed) Index() uint64 { return 0 }
func (notProposed) Response() any { return nil }

// termLed returns the term that r leads, or zero. Raft leaves the leader state
// before it changes the term, so the state read between two equal terms is that term's.
func termLed(r *raft.Raft) uint64 {
	if term := r.CurrentTerm(); r.State() == raft.Leader && r.CurrentTerm() == term {
		return term
	}
	return 0
}

// awaitFuture gives up when ctx ends, since Raft can leave a future unanswered at shutdown.
func awaitFuture(ctx context.Context, begin func() raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- begin().Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
