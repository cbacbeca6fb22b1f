package replog

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/raftnet"
)

// CampaignEarly saves a cluster that has just started its first timeout, given how many of its nodes are up. The
// first voter alone does it, so that votes do not split, once a majority is up.
// Raft looks for its leader at once when the heartbeat timeout shrinks, which
// it does one time only; pre-vote makes a needless campaign harmless.
func (l *Log) CampaignEarly(up int) error {
	voters := l.Voters()
	if len(voters) == 0 || voters[0].ID != l.ID || 2*up <= len(voters) || !l.Rollback.MayStand() {
		return nil
	}
	r := l.running.Load()
	conf := r.ReloadableConfig()
	conf.HeartbeatTimeout = l.cfg.ElectionTimeout
	return r.ReloadConfig(conf)
}

// TimeoutLeft returns how much longer the leader may stay silent. Silence before excused does not count.
func (l *Log) TimeoutLeft(contact raftnet.Contact, excused time.Time) time.Duration {
	heard := slices.MaxFunc([]time.Time{contact.Heard, l.Raft().LastContact(), excused}, time.Time.Compare)
	if contact.Refused.After(heard) {
		return 0
	}
	return l.cfg.ElectionTimeout - time.Since(heard)
}

// Leaderless reports whether the leader's port has refused, or the leader has been silent for a timeout.
func (l *Log) Leaderless() bool {
	return l.Raft().State() != raft.Leader && l.TimeoutLeft(l.Transport.LeaderContact(), time.Time{}) <= 0
}
