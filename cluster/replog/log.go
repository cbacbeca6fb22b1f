// Package replog is the replicated log: hashicorp/raft with its store and transport. Read SAFETY.md before
// changing it.
package replog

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

// ErrClosed is the cause of a stop that was asked for.
var ErrClosed = errors.New("the node is closed")

// Config sets up a [Log].
type Config struct {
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

// Log is a node's part of the replicated log.
type Log struct {
	ID        raft.ServerID
	Dir       *storage.Dir
	State     StateMachine
	Transport *raftnet.Transport
	Witness   *Witness
	Rollback  *RollbackCheck

	cfg    Config
	logger *slog.Logger
	ctx    context.Context
	tasks  sync.WaitGroup

	running atomic.Pointer[raft.Raft] // nil until the node has a cluster
	started chan struct{}
	stalled atomic.Bool

	term     atomic.Pointer[Term] // the latest that this node served as leader
	changing chan struct{}        // held while changing the members or the leader
}

// Open records this start of the node, and listens for its peers. The directory stays the caller's to close.
func Open(ctx context.Context, dir *storage.Dir, state StateMachine, cfg Config) (l *Log, err error) {
	l = &Log{
		ID: raft.ServerID(dir.Identity().ID), Dir: dir, State: state, cfg: cfg, logger: cfg.Logger, ctx: ctx,
		started: make(chan struct{}), changing: make(chan struct{}, 1),
	}
	if l.Witness, err = newWitness(dir); err != nil {
		return nil, err
	}
	if l.Rollback, err = newRollbackCheck(dir, cfg.ElectionTimeout, l.logger); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("listening for Raft: %w", err)
	}
	l.Transport = raftnet.New(raftnet.Config{
		ID:             l.ID,
		Host:           transportHost{l},
		Listener:       cfg.Guard.NodeListener(listener),
		Secure:         cfg.Guard.SecureNodeConn,
		Patience:       max(3*cfg.ElectionTimeout, 2*time.Second),
		RedialInterval: min(cfg.ElectionTimeout/10, 100*time.Millisecond),
		Logger:         l.logger,
	})
	l.tasks.Go(func() { cfg.Stop(l.Witness.keepSaving(ctx, l.Servers)) })
	return l, nil
}

// Start runs Raft for the cluster that the directory names. It calls leaderChanged whenever Raft may believe
// in another leader.
func (l *Log) Start(serve TermFunc, leaderChanged func()) error {
	if err := l.bootstrap(); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	replica := &replica{log: l, applied: wait.NewWakeup()}
	store := haltingLog{l.Dir.Log, l}
	r, err := raft.NewRaft(l.raftConfig(), replica, store, store, l.Dir.Snapshots, l.Transport)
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
func (l *Log) Started() <-chan struct{} { return l.started }

// Raft is for reading Raft's state, and nil before Start. Entries go through a [Proposer].
func (l *Log) Raft() *raft.Raft { return l.running.Load() }

// ClusterID is empty until the node has a cluster.
func (l *Log) ClusterID() string { return l.Dir.Identity().ClusterID }

// Interrupt fails whatever waits on Raft or on a peer, once the log's context has ended.
func (l *Log) Interrupt() error {
	defer l.stopRaft()
	return l.Transport.Close()
}

// Wait follows Interrupt, once nobody can call Start any more, and returns when the log no longer uses its directory.
func (l *Log) Wait() {
	l.stopRaft()
	l.tasks.Wait()
}

func (l *Log) stopRaft() {
	if r := l.running.Load(); r != nil {
		_ = r.Shutdown().Error() // always nil
	}
}

// appendBatch bounds the entries, of up to 17 MiB each, that Raft reads at
// once for a lagging follower.
const appendBatch = 16

func (l *Log) raftConfig() *raft.Config {
	conf := raft.DefaultConfig()
	conf.LocalID = l.ID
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
