package cluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// proposer is the only way into the log for the goroutines of a term. Raft would take their entries
// whenever this node leads, also in a later term.
type proposer struct {
	raft *raft.Raft
	term uint64
	ctx  context.Context // nothing is proposed once it has ended

	handing sync.RWMutex // held for reading while an entry is handed to Raft
}

// propose calls begin, which hands Raft an entry, or else returns a future that has failed with ErrNotLeader.
func (p *proposer) propose(begin func() raft.Future) raft.Future {
	p.handing.RLock()
	defer p.handing.RUnlock()
	if p.ctx.Err() != nil || termLed(p.raft) != p.term {
		return notProposed{}
	}
	return begin()
}

// drain returns, after ctx has ended, once Raft has taken or refused the last entry. It waits for no
// commit, since Raft can leave one unanswered at shutdown.
func (p *proposer) drain() {
	p.handing.Lock()
	defer p.handing.Unlock()
}

func (p *proposer) apply(data []byte) raft.ApplyFuture {
	return p.propose(func() raft.Future { return p.raft.Apply(data, 0) }).(raft.ApplyFuture)
}

// barrier commits an entry, which proves that the term is not over.
func (p *proposer) barrier(ctx context.Context) error {
	begin := func() raft.Future { return p.raft.Barrier(0) }
	if err := awaitFuture(ctx, func() raft.Future { return p.propose(begin) }); err != nil {
		return err
	}
	if termLed(p.raft) != p.term {
		return ErrNotLeader
	}
	return nil
}

// commitControl commits a command about the state as a whole. Refusal is the state machine's answer;
// after err, the command may still be committed.
func (p *proposer) commitControl(ctx context.Context, command *statepb.Control) (refusal, err error) {
	data, err := fsm.Encode(1, &statepb.Entry{Control: command})
	if err != nil {
		return nil, err
	}
	var future raft.ApplyFuture
	if err := awaitFuture(ctx, func() raft.Future { future = p.apply(data); return future }); err != nil {
		return nil, err
	}
	result, applied := future.Response().(*fsm.Result)
	if !applied {
		return nil, fmt.Errorf("the entry was not applied: %v", future.Response())
	}
	return result.Refusal, nil
}

type notProposed struct{}

func (notProposed) Error() error  { return ErrNotLeader }
func (notProposed) Index() uint64 { return 0 }
func (notProposed) Response() any { return nil }
