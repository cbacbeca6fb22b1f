package maintain

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// auditBytesPerSecond spaces the audits of a large state, which each replica hashes whole.
	auditBytesPerSecond = 2 << 20
	// excusedSilences is how often in a row a voter may fail to answer before a difference is judged without it.
	excusedSilences = 8
)

// Auditor compares this replica with the others. The leader logs an audit; each replica freezes its state
// at that entry, hashes it beside Apply, and then asks the others for their hashes.
type Auditor struct {
	due wait.Wakeup
	// silences belongs to the goroutine that compares.
	silences silences

	mu      sync.Mutex
	waiting *fsm.View // frozen, and not yet being hashed
	began   time.Time
	index   uint64
	hash    string // empty until it is known
	verdict verdict
}

type verdict int

const (
	undecided verdict = iota
	agreed
	// disputed is a difference that no majority settles.
	disputed
	outvoted
)

// NewAuditor counts the time to the first audit from now.
func NewAuditor() *Auditor { return &Auditor{due: wait.NewWakeup(), began: time.Now()} }

// Latest returns this replica's latest hash, and whether it was found to differ from another's.
func (a *Auditor) Latest() (digest *peerpb.Digest, diverged bool) {
	digest, v := a.report()
	return digest, v > agreed
}

// Agreed reports whether the latest verdict put this replica in the majority.
func (a *Auditor) Agreed() bool {
	_, v := a.report()
	return v == agreed
}

// Begin runs within Apply. A replica that is catching up hashes only for the last audit that it passes.
func (a *Auditor) Begin(view *fsm.View) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting, a.began, a.index, a.hash = view, time.Now(), view.Index(), ""
	a.due.Signal()
}

func (a *Auditor) report() (*peerpb.Digest, verdict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &peerpb.Digest{Index: a.index, Hash: a.hash}, a.verdict
}

// hashLatest returns nil if the audit is overtaken, or ctx ends.
func (a *Auditor) hashLatest(ctx context.Context) *peerpb.Digest {
	a.mu.Lock()
	view := a.waiting
	a.waiting = nil
	a.mu.Unlock()
	if view == nil {
		return nil
	}
	hashed := make(chan string, 1)
	go func() { hashed <- view.Hash() }()
	select {
	case <-ctx.Done():
		return nil
	case hash := <-hashed:
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.index != view.Index() {
			return nil
		}
		a.hash = hash
		return &peerpb.Digest{Index: a.index, Hash: hash}
	}
}

func (m *Maintainer) beginAudit(term *replog.Term) error {
	interval := max(m.cfg.AuditInterval, time.Duration(m.log.State.Size()/auditBytesPerSecond)*time.Second)
	m.audit.mu.Lock()
	due := time.Since(m.audit.began) >= interval
	m.audit.mu.Unlock()
	if !due {
		return nil
	}
	_, err := control(term, &statepb.Control{Command: &statepb.Control_Audit{Audit: true}})
	return err
}

// RunAudits hashes and compares for each audit, until it has a verdict or the next one comes.
func (m *Maintainer) RunAudits() {
	var own *peerpb.Digest
	for {
		var again <-chan time.Time
		if own != nil && !m.compare(own) {
			again = time.After(m.cfg.ElectionTimeout / 4)
		}
		select {
		case <-m.audit.due:
			own = m.audit.hashLatest(m.ctx)
		case <-again:
		case <-m.ctx.Done():
			return
		}
	}
}

func (m *Maintainer) compare(own *peerpb.Digest) (decided bool) {
	members, voters := append(m.peers.DescribeOthers(m.ctx), m.peers.DescribeSelf()), m.log.Voters()
	v := judge(own, members, voters, m.audit.silences.note(members, voters))
	if v == undecided {
		return false
	}
	m.audit.mu.Lock()
	before := m.audit.verdict
	m.audit.verdict = v
	m.audit.mu.Unlock()
	if v != agreed {
		m.logger.Error("this replica differs from another", "index", own.GetIndex(), "hash", own.GetHash(), "outvoted", v == outvoted)
	} else if before > agreed {
		m.logger.Info("this replica agrees with the others again", "index", own.GetIndex())
	}
	return true
}

// silences counts how often in a row each voter has not answered.
type silences map[raft.ServerID]int

// note takes in a round of answers, and reports whether a voter that gave none is still waited for.
func (s *silences) note(members []*peerpb.DescribeResponse, voters []raft.Server) (awaited bool) {
	counts := silences{}
	for _, voter := range voters {
		if !slices.ContainsFunc(members, func(d *peerpb.DescribeResponse) bool { return d.GetNode().GetId() == string(voter.ID) }) {
			counts[voter.ID] = (*s)[voter.ID] + 1
			awaited = awaited || counts[voter.ID] <= excusedSilences
		}
	}
	*s = counts
	return awaited
}

// judge weighs a hash against those of the members that answered, its own node among them. A member
// that has gone on to a later audit will have its say in that one.
func judge(own *peerpb.Digest, members []*peerpb.DescribeResponse, voters []raft.Server, awaited bool) verdict {
	votes, differs, pending := map[string]int{}, false, awaited
	for _, member := range members {
		switch digest := member.GetDigest(); {
		case digest.GetIndex() == own.GetIndex() && digest.GetHash() != "":
			differs = differs || digest.GetHash() != own.GetHash()
			if replog.HasServer(voters, raft.ServerID(member.GetNode().GetId())) {
				votes[digest.GetHash()]++
			}
		case digest.GetIndex() >= own.GetIndex(), member.GetAppliedIndex() <= own.GetIndex():
			pending = true
		}
	}
	for hash, count := range votes {
		if 2*count > len(voters) && hash == own.GetHash() {
			return agreed
		} else if 2*count > len(voters) {
			return outvoted
		}
	}
	if differs && !pending {
		return disputed
	}
	return undecided
}

// leaveLeadIfOutvoted keeps a replica that is known to be wrong from answering clients.
func (m *Maintainer) leaveLeadIfOutvoted(term *replog.Term) error {
	if _, v := m.audit.report(); v != outvoted {
		return nil
	}
	return m.membership.TransferLeadership(term.Context, "")
}
