package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dfnode/dfnode/cluster/replog/raftnet"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/logging"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/wait"
)

// errNodeClosed is the cause of a stop that was asked for.
var errNodeClosed = errors.New("the node is closed")

// logConfig sets up a [Log].
type logConfig struct {
	DataDir, Listen string
	ElectionTimeout time.Duration
	// SnapshotBytes is how much log lies between snapshots, unless the last one is SnapshotRest old.
	SnapshotBytes int64
	SnapshotRest  time.Duration
	Guard         *trust.Guard
	// AddressOf returns where a node's Raft was last seen.
	AddressOf func(raft.ServerID) string
	// Stop stops the node with a cause, and so ends the context given to [Open].
	Stop func(error)

	SnapshotSaves, SnapshotLoads prometheus.Observer
	Logger                       *slog.Logger
}

// raftLog is a node's part of the replicated log.
type raftLog struct {
	id        raft.ServerID
	dir       *storage.Dir
	state     stateMachine
	transport *raftnet.Transport
	witness   *witness
	rollback  *rollbackCheck

	cfg    logConfig
	logger *slog.Logger
	ctx    context.Context
	tasks  sync.WaitGroup

	running atomic.Pointer[raft.Raft] // nil until the node has a cluster
	started chan struct{}
	stalled atomic.Bool

	term     atomic.Pointer[Term] // the latest that this node served as leader
	changing chan struct{}        // held while changing the members or the leader
}

// openLog records this start of the node, and listens for its peers. The directory stays the caller's to close.
func openLog(ctx context.Context, dir *storage.Dir, state stateMachine, cfg logConfig) (l *raftLog, err error) {
	l = &raftLog{
		id: raft.ServerID(dir.Identity().ID), dir: dir, state: state, cfg: cfg, logger: cfg.Logger, ctx: ctx,
		started: make(chan struct{}), changing: make(chan struct{}, 1),
	}
	if l.witness, err = newWitness(dir); err != nil {
		return nil, err
	}
	if l.rollback, err = newRollbackCheck(dir, cfg.ElectionTimeout, l.logger); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("listening for Raft: %w", err)
	}
	l.transport = raftnet.New(raftnet.Config{
		ID:             l.id,
		Host:           transportHost{l},
		Listener:       cfg.Guard.NodeListener(listener),
		Secure:         cfg.Guard.SecureNodeConn,
		Patience:       max(3*cfg.ElectionTimeout, 2*time.Second),
		RedialInterval: min(cfg.ElectionTimeout/10, 100*time.Millisecond),
		Logger:         l.logger,
	})
	l.tasks.Go(func() { cfg.Stop(l.witness.keepSaving(ctx, l.servers)) })
	return l, nil
}

// Start runs Raft for the cluster that the directory names. It calls leaderChanged whenever Raft may believe
// in another leader.
func (l *raftLog) Start(serve termFunc, leaderChanged func()) error {
	if err := l.bootstrap(); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	replica := &replica{log: l, applied: wait.NewWakeup()}
	store := haltingLog{l.dir.Log, l}
	r, err := raft.NewRaft(l.raftConfig(), replica, store, store, l.dir.Snapshots, l.transport)
	if err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	l.running.Store(r)
	close(l.started)

	// Raft drops observations that find the channel full. The filter sees them
	// all, and the loop it wakes reads the present state.
	changed := wait.NewWakeup()
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			changed.Signal()
		}
		return false
	}))
	l.tasks.Go(func() { l.followLeadership(r, changed, serve, leaderChanged) })
	l.tasks.Go(func() { l.compact(r, replica.applied) })
	return nil
}

// Started is closed once Raft runs.
func (l *raftLog) Started() <-chan struct{} { return l.started }

// Raft is for reading Raft's state, and nil before Start. Entries go through a [Proposer].
func (l *raftLog) Raft() *raft.Raft { return l.running.Load() }

// ClusterID is empty until the node has a cluster.
func (l *raftLog) ClusterID() string { return l.dir.Identity().ClusterID }

// Interrupt fails whatever waits on Raft or on a peer, once the log's context has ended.
func (l *raftLog) Interrupt() error {
	defer l.stopRaft()
	return l.transport.Close()
}

// Wait follows Interrupt, once nobody can call Start any more, and returns when the log no longer uses its directory.
func (l *raftLog) Wait() {
	l.stopRaft()
	l.tasks.Wait()
}

func (l *raftLog) stopRaft() {
	if r := l.running.Load(); r != nil {
		_ = r.Shutdown().Error() // always nil
	}
}

// appendBatch bounds the entries, of up to 17 MiB each, that Raft reads at
// once for a lagging follower.
const appendBatch = 16

func (l *raftLog) raftConfig() *raft.Config {
	conf := raft.DefaultConfig()
	conf.LocalID = l.id
	conf.Logger = logging.HCLog(l.logger)
	conf.HeartbeatTimeout = l.cfg.ElectionTimeout + 1 // see CampaignEarly
	conf.ElectionTimeout = conf.HeartbeatTimeout
	conf.LeaderLeaseTimeout = l.cfg.ElectionTimeout
	conf.MaxAppendEntries = appendBatch
	conf.NoLegacyTelemetry = true
	conf.ShutdownOnRemove = false
	// Raft would count entries; compact goes by bytes.
	conf.SnapshotThreshold, conf.TrailingLogs = math.MaxUint64, math.MaxUint64
	return conf
}
