package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/logging"
)

// appendBatch bounds the entries, of up to 17 MiB each, that Raft reads at
// once for a lagging follower.
const appendBatch = 16

func (n *Node) raftConfig() *raft.Config {
	conf := raft.DefaultConfig()
	conf.LocalID = n.id
	conf.Logger = logging.HCLog(n.logger)
	conf.HeartbeatTimeout = n.cfg.ElectionTimeout + 1 // see campaignEarly
	conf.ElectionTimeout = conf.HeartbeatTimeout
	conf.LeaderLeaseTimeout = n.cfg.ElectionTimeout
	conf.MaxAppendEntries = appendBatch
	conf.NoLegacyTelemetry = true
	conf.ShutdownOnRemove = false
	// Raft would count entries; compact goes by bytes.
	conf.SnapshotThreshold, conf.TrailingLogs = math.MaxUint64, math.MaxUint64
	return conf
}

// startRaft runs Raft for the cluster that the identity names.
func (n *Node) startRaft(serve termFunc) error {
	if err := n.bootstrap(); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	replica := &replica{node: n, applied: newWakeup()}
	store := haltingLog{n.dir.Log, n}
	r, err := raft.NewRaft(n.raftConfig(), replica, store, store, n.dir.Snapshots, n.transport)
	if err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	n.running.Store(r)

	// Raft drops observations that find the channel full. The filter sees them
	// all, and the loop it wakes reads the present state.
	changed := newWakeup()
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			changed.signal()
		}
		return false
	}))
	n.tasks.Go(func() { n.followLeadership(r, changed, serve) })
	n.tasks.Go(func() { n.keepVigil(r) })
	n.tasks.Go(func() { n.compact(r, replica.applied) })
	return n.campaignEarly(survey{nodes: []*description{n.description()}})
}

// campaignEarly saves a cluster that has just started its first timeout. The
// first voter alone does it, so that votes do not split, once a majority is up.
// Raft looks for its leader at once when the heartbeat timeout shrinks, which
// it does one time only; pre-vote makes a needless campaign harmless.
func (n *Node) campaignEarly(s survey) error {
	voters := n.voters()
	up := countByCluster(s.nodes)[n.dir.Identity().ClusterID]
	if len(voters) == 0 || voters[0].ID != n.id || 2*up <= len(voters) || !n.rollback.mayStand() {
		return nil
	}
	r := n.running.Load()
	conf := r.ReloadableConfig()
	conf.HeartbeatTimeout = n.cfg.ElectionTimeout
	return r.ReloadConfig(conf)
}

func (n *Node) stopRaft() {
	if r := n.running.Load(); r != nil {
		_ = r.Shutdown().Error() // always nil
	}
}

// bootstrap gives a founder its first entry, unless it has had it.
func (n *Node) bootstrap() error {
	founders := n.dir.Identity().Founders
	last, _ := n.dir.Log.LastIndex()
	if last > 0 || n.dir.Log.SnapshotIndex() > 0 || !slices.Contains(founders, string(n.id)) {
		return nil
	}
	var members raft.Configuration
	for _, id := range founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return raft.BootstrapCluster(n.raftConfig(), n.dir.Log, termless{n.dir.Log}, n.dir.Snapshots, n.transport, members)
}

// termless lets a bootstrap be repeated that stopped between its two writes,
// the term and the entry.
type termless struct{ raft.StableStore }

func (termless) GetUint64([]byte) (uint64, error) { return 0, nil }

// haltingLog ends the calling goroutine on the failures that Raft answers with
// a panic. The log has reported them, so the node is already stopping with the cause.
type haltingLog struct {
	*storage.Log
	node *Node
}

func (h haltingLog) GetLog(index uint64, entry *raft.Log) error {
	return h.halt(h.Log.GetLog(index, entry))
}

// StoreLogs lets a leader write its commands while its followers do, not before. That is safe as
// long as no commit can happen without a follower's answer, which the transport holds back until
// the write is done: so not for a lone voter, nor for the change of members that may leave one.
func (h haltingLog) StoreLogs(entries []*raft.Log) error {
	r := h.node.running.Load()
	if r == nil || r.State() != raft.Leader || len(h.node.voters()) < 2 ||
		slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand }) {
		return h.Log.StoreLogs(entries)
	}
	return h.StoreBehind(entries)
}

func (h haltingLog) SetUint64(key []byte, value uint64) error {
	return h.halt(h.Log.SetUint64(key, value))
}

func (h haltingLog) halt(err error) error {
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && h.node.running.Load() != nil {
		runtime.Goexit()
	}
	return err
}

// servers returns the latest configuration, committed or not.
func (n *Node) servers() []raft.Server {
	if r := n.running.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

func (n *Node) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(n.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func (n *Node) server(id raft.ServerID) (raft.Server, bool) {
	for _, server := range n.servers() {
		if server.ID == id {
			return server, true
		}
	}
	return raft.Server{}, false
}

func (n *Node) isVoter(id raft.ServerID) bool {
	server, ok := n.server(id)
	return ok && server.Suffrage == raft.Voter
}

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

// transportHost is the node as its transport sees it.
type transportHost struct{ n *Node }

func (h transportHost) ClusterID() string                 { return h.n.dir.Identity().ClusterID }
func (h transportHost) AddressOf(id raft.ServerID) string { return h.n.book.lookup(id).Raft }
func (h transportHost) SnapshotIndex() uint64             { return h.n.dir.Log.SnapshotIndex() }

func (h transportHost) AwaitStored(ctx context.Context, index uint64) error {
	return h.n.dir.Log.AwaitStored(ctx, index)
}

func (h transportHost) Leads(term uint64) bool {
	r := h.n.running.Load()
	return r != nil && termLed(r) == term && !h.n.standsAside()
}

func (h transportHost) HasMember(id raft.ServerID) bool {
	_, ok := h.n.server(id)
	return ok
}
