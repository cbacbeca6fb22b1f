package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

const (
	// auditBytesPerSecond spaces the audits of a large state, which each replica hashes whole.
	auditBytesPerSecond = 2 << 20
	// excusedSilences is how often in a row a voter may fail to answer before a difference is judged without it.
	excusedSilences = 8
)

// auditor compares this replica with the others. The leader logs an audit; each replica freezes its state
// at that entry, hashes it beside Apply, and then asks the others for their hashes.
type auditor struct {
	due wakeup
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

// begin runs within Apply. A replica that is catching up hashes only for the last audit that it passes.
func (a *auditor) begin(view *fsm.View) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting, a.began, a.index, a.hash = view, time.Now(), view.Index(), ""
	a.due.signal()
}

func (a *auditor) report() (*peerpb.Digest, verdict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &peerpb.Digest{Index: a.index, Hash: a.hash}, a.verdict
}

// hashLatest returns nil if the audit is overtaken, or ctx ends.
func (a *auditor) hashLatest(ctx context.Context) *peerpb.Digest {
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

func (n *Node) beginAudit(g *reign) error {
	interval := max(n.cfg.AuditInterval, time.Duration(n.state.Size()/auditBytesPerSecond)*time.Second)
	n.audit.mu.Lock()
	due := time.Since(n.audit.began) >= interval
	n.audit.mu.Unlock()
	if !due {
		return nil
	}
	_, err := g.control(&statepb.Control{Command: &statepb.Control_Audit{Audit: true}})
	return err
}

// runAudits hashes and compares for each audit, until it has a verdict or the next one comes.
func (n *Node) runAudits() {
	var own *peerpb.Digest
	for {
		var again <-chan time.Time
		if own != nil && !n.compare(own) {
			again = time.After(n.cfg.ElectionTimeout / 4)
		}
		select {
		case <-n.audit.due:
			own = n.audit.hashLatest(n.ctx)
		case <-again:
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) compare(own *peerpb.Digest) (decided bool) {
	members, voters := append(n.describeOthers(n.ctx), n.description()), n.voters()
	v := judge(own, members, voters, n.audit.silences.note(members, voters))
	if v == undecided {
		return false
	}
	n.audit.mu.Lock()
	before := n.audit.verdict
	n.audit.verdict = v
	n.audit.mu.Unlock()
	if v != agreed {
		n.logger.Error("this replica differs from another", "index", own.GetIndex(), "hash", own.GetHash(), "outvoted", v == outvoted)
	} else if before > agreed {
		n.logger.Info("this replica agrees with the others again", "index", own.GetIndex())
	}
	return true
}

// silences counts how often in a row each voter has not answered.
type silences map[raft.ServerID]int

// note takes in a round of answers, and reports whether a voter that gave none is still waited for.
func (s *silences) note(members []*description, voters []raft.Server) (awaited bool) {
	counts := silences{}
	for _, voter := range voters {
		if !slices.ContainsFunc(members, func(d *description) bool { return d.GetNode().GetId() == string(voter.ID) }) {
			counts[voter.ID] = (*s)[voter.ID] + 1
			awaited = awaited || counts[voter.ID] <= excusedSilences
		}
	}
	*s = counts
	return awaited
}

// judge weighs a hash against those of the members that answered, its own node among them. A member
// that has gone on to a later audit will have its say in that one.
func judge(own *peerpb.Digest, members []*description, voters []raft.Server, awaited bool) verdict {
	votes, differs, pending := map[string]int{}, false, awaited
	for _, member := range members {
		switch digest := member.GetDigest(); {
		case digest.GetIndex() == own.GetIndex() && digest.GetHash() != "":
			differs = differs || digest.GetHash() != own.GetHash()
			if hasServer(voters, raft.ServerID(member.GetNode().GetId())) {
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
func (n *Node) leaveLeadIfOutvoted(g *reign) error {
	if _, v := n.audit.report(); v != outvoted {
		return nil
	}
	return n.TransferLeadership(g.ctx, "")
}
