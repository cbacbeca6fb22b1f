package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

// maintainConfig sets up a [Maintainer].
type maintainConfig struct {
	Name, Version                  string
	ElectionTimeout, AuditInterval time.Duration
	// MaxStateBytes is what the node's memory allows for the state.
	MaxStateBytes int64
	Logger        *slog.Logger
}

// maintainer does what concerns the state as a whole: it raises the format level, audits the replicas,
// and saves and restores backups.
type maintainer struct {
	cfg        maintainConfig
	logger     *slog.Logger
	ctx        context.Context // ends when the node starts to stop
	log        *raftLog
	machine    *fsm.Machine
	peers      *peers
	membership *membership
	audit      *auditor

	holdback atomic.Pointer[string] // which members keep the format level from rising
}

// newMaintainer starts nothing; see [Maintainer.Run] and [Maintainer.RunAudits].
func newMaintainer(ctx context.Context, log *raftLog, machine *fsm.Machine, peers *peers, audit *auditor, cfg maintainConfig) *maintainer {
	return &maintainer{
		cfg: cfg, logger: cfg.Logger, ctx: ctx, log: log, machine: machine, peers: peers, membership: newMembership(peers), audit: audit,
	}
}

// run does a leader's periodic work. What fails is tried again, by this leader or the next.
func (m *maintainer) run() {
	for wait.For(m.ctx, min(m.cfg.ElectionTimeout, m.cfg.AuditInterval)) {
		term, err := m.log.serving()
		if err != nil {
			continue
		}
		for _, step := range []func(*Term) error{m.raiseLevel, m.beginAudit, m.leaveLeadIfOutvoted} {
			if err := step(term); err != nil {
				m.logger.Debug("maintenance is postponed", "error", err)
			}
		}
	}
}

// control is commitControl for a term that is still served.
func control(term *Term, command *statepb.Control) (refusal, err error) {
	return commitControl(term.context, term.service, command)
}

// commitControl commits a command about the state as a whole. Refusal is the state machine's answer;
// after err, the command may still be committed.
func commitControl(ctx context.Context, log *proposer, command *statepb.Control) (refusal, err error) {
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
