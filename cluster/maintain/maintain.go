// Package maintain does what concerns the state as a whole: format levels, audits, backups and recovery.
package maintain

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

// Config sets up a [Maintainer].
type Config struct {
	Name, Version                  string
	ElectionTimeout, AuditInterval time.Duration
	// MaxStateBytes is what the node's memory allows for the state.
	MaxStateBytes int64
	Logger        *slog.Logger
}

// Maintainer does what concerns the state as a whole: it raises the format level, audits the replicas,
// and saves and restores backups.
type Maintainer struct {
	cfg        Config
	logger     *slog.Logger
	ctx        context.Context // ends when the node starts to stop
	log        *replog.Log
	machine    *fsm.Machine
	peers      *members.Peers
	membership *members.Membership
	audit      *Auditor

	holdback atomic.Pointer[string] // which members keep the format level from rising
}

// New starts nothing; see [Maintainer.Run] and [Maintainer.RunAudits].
func New(ctx context.Context, log *replog.Log, machine *fsm.Machine, peers *members.Peers,
	membership *members.Membership, audit *Auditor, cfg Config,
) *Maintainer {
	return &Maintainer{
		cfg: cfg, logger: cfg.Logger, ctx: ctx, log: log, machine: machine, peers: peers, membership: membership, audit: audit,
	}
}

// Run does a leader's periodic work. What fails is tried again, by this leader or the next.
func (m *Maintainer) Run() {
	for wait.For(m.ctx, min(m.cfg.ElectionTimeout, m.cfg.AuditInterval)) {
		term, err := m.log.Serving()
		if err != nil {
			continue
		}
		for _, step := range []func(*replog.Term) error{m.RaiseLevel, m.beginAudit, m.leaveLeadIfOutvoted} {
			if err := step(term); err != nil {
				m.logger.Debug("maintenance is postponed", "error", err)
			}
		}
	}
}

// control is commitControl for a term that is still served.
func control(term *replog.Term, command *statepb.Control) (refusal, err error) {
	return commitControl(term.Context, term.Service, command)
}

// commitControl commits a command about the state as a whole. Refusal is the state machine's answer;
// after err, the command may still be committed.
func commitControl(ctx context.Context, log *replog.Proposer, command *statepb.Control) (refusal, err error) {
	data, err := fsm.Encode(1, &statepb.Entry{Control: command})
	if err != nil {
		return nil, err
	}
	response, err := log.Commit(ctx, data)
	if err != nil {
		return nil, err
	}
	result, applied := response.(*fsm.Result)
	if !applied {
		return nil, fmt.Errorf("the entry was not applied: %v", response)
	}
	return result.Refusal, nil
}
