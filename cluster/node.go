// Package cluster runs one node of a dfnode cluster. It only puts the parts together, each of which
// imports only those before it:
//
//   - replog is the replicated log: Raft, its store and its transport.
//   - liveness decides which tasks are dead.
//   - leader serves clients for a term: group commit, sessions and reads.
//   - members finds the other nodes, founds the cluster, and changes who votes and who leads.
//   - maintain raises the format level, audits the replicas, and saves and restores backups.
//
// This package is a part of the server. Programs use package client.
package cluster

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/dfnode/dfnode/cluster/leader"
	"github.com/dfnode/dfnode/cluster/maintain"
	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/wait"
)

// Node is a running member of a cluster, or one that is waiting to become one.
type Node struct {
	Log        *replog.Log
	Peers      *members.Peers
	Membership *members.Membership
	Service    *leader.Service
	Maintainer *maintain.Maintainer

	cfg     Config
	metrics *metrics
	machine *fsm.Machine
	audit   *maintain.Auditor
	guard   *trust.Guard // nil without security
	dir     *storage.Dir
	gossip  *gossip.Pool

	ctx      context.Context // ends when the node starts to stop
	stop     context.CancelCauseFunc
	tasks    sync.WaitGroup
	done     chan struct{}
	closeErr error
}

// Start opens the data directory and the Raft and gossip listeners. It does not
// wait for a cluster to form or for a leader.
func Start(cfg Config) (*Node, error) { return startWith(cfg, ops.NewMachine()) }

func startWith(cfg Config, machine *fsm.Machine) (*Node, error) {
	n, err := newNode(cfg, machine)
	if err != nil {
		return nil, err
	}
	if err := n.start(machineState{machine, n.audit}, n.serveTerm); err != nil {
		return nil, err
	}
	return n, nil
}

func newNode(cfg Config, machine *fsm.Machine) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	guard, err := trust.NewGuard(cfg.TLSDir, cfg.Logger)
	if err != nil {
		return nil, err
	}
	m := newMetrics(cfg.Version)
	n := &Node{cfg: cfg, metrics: m, machine: machine, audit: maintain.NewAuditor(), guard: guard, done: make(chan struct{})}
	n.Service = &leader.Service{
		Machine: machine, Budget: n.Budget(), Holdback: func() string { return n.Maintainer.Holdback() },
		Commits: m.commit, Releases: m.release, FailedProposals: m.failedProposals,
	}
	m.registry.MustRegister(scrape{n})
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	return n, nil
}

func (n *Node) start(state replog.StateMachine, serve replog.TermFunc) error {
	var search *members.Discovery
	err := n.open(state)
	if err == nil {
		search = members.NewDiscovery(n.Peers, serve)
		err = search.Resume()
	}
	if err != nil {
		n.stop(err)
		n.shutDown()
		return context.Cause(n.ctx)
	}
	n.tasks.Go(func() { n.stop(search.Run()) })
	n.tasks.Go(search.MergeGossip)
	n.tasks.Go(n.Peers.WatchLeader)
	n.tasks.Go(n.Peers.WatchDisk)
	n.tasks.Go(n.Maintainer.Run)
	n.tasks.Go(n.Maintainer.RunAudits)
	n.tasks.Go(func() { n.guard.Run(n.ctx) })
	context.AfterFunc(n.ctx, n.shutDown)
	return nil
}

// open builds the parts, each on those before it.
func (n *Node) open(state replog.StateMachine) (err error) {
	cfg, discover := n.cfg, wait.NewWakeup()
	if n.dir, err = storage.Open(cfg.DataDir, cfg.Name, cfg.Logger, n.stop); err != nil {
		return err
	}
	n.dir.Log.OnAppend = func(took time.Duration) { n.metrics.sync.Observe(took.Seconds()) }
	book := members.NewAddressBook(n.dir.Addresses())
	n.Log, err = replog.Open(n.ctx, n.dir, state, replog.Config{
		DataDir: cfg.DataDir, Listen: cfg.RaftListen, ElectionTimeout: cfg.ElectionTimeout,
		SnapshotBytes: cfg.SnapshotBytes, SnapshotRest: cfg.snapshotRest,
		Guard: n.guard, AddressOf: book.RaftAddress, Stop: n.stop,
		SnapshotSaves: n.metrics.snapshotSave, SnapshotLoads: n.metrics.snapshotLoad, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.gossip, err = gossip.Start(gossip.Config{
		Listen: cfg.GossipListen, Advertise: cfg.GossipAdvertise, Role: gossip.RoleNode, Label: cfg.Advertise,
		Keys: n.guard.GossipKeys, Logger: cfg.Logger,
		OnChange: func(member gossip.Member, alive bool) {
			if member.Role == gossip.RoleNode {
				discover.Signal()
			} else {
				n.Service.GossipChanged(member.Name, alive)
			}
		},
	})
	if err != nil {
		return err
	}
	n.Peers = members.NewPeers(n.ctx, n.Log, n.gossip, book, members.Config{
		Name: cfg.Name, DataDir: cfg.DataDir, Version: cfg.Version,
		Self: &peerpb.Peer{Id: string(n.Log.ID), ClientAddress: cfg.Advertise, RaftAddress: cfg.RaftAdvertise},
		Join: cfg.Join, Expect: cfg.Expect, ElectionTimeout: cfg.ElectionTimeout,
		DialOptions: append(n.guard.DialOptions(), cfg.DialOptions...), LatestAudit: n.audit.Latest, Discover: discover,
		LeaderChanges: n.metrics.leaderChanges, Logger: cfg.Logger,
	})
	n.Membership = members.NewMembership(n.Peers)
	n.Maintainer = maintain.New(n.ctx, n.Log, n.machine, n.Peers, n.Membership, n.audit, maintain.Config{
		Name: cfg.Name, Version: cfg.Version, ElectionTimeout: cfg.ElectionTimeout, AuditInterval: cfg.AuditInterval,
		MaxStateBytes: n.Budget().State, Logger: cfg.Logger,
	})
	return nil
}

func (n *Node) serveTerm(ctx context.Context, log *replog.Proposer) error {
	n.Maintainer.RaiseFirstLevel()
	return n.Service.Serve(ctx, log, n.gossip, n.Peers.AnnounceService)
}

// shutDown releases whatever the node has opened, once n.ctx has ended.
func (n *Node) shutDown() {
	var errs []error
	if n.Log != nil {
		errs = append(errs, n.Log.Interrupt())
		n.tasks.Wait()
		n.Log.Wait()
	}
	if n.Peers != nil {
		n.Peers.Close()
	}
	if n.gossip != nil {
		errs = append(errs, n.gossip.Close())
	}
	if n.dir != nil {
		errs = append(errs, n.dir.Close())
	}
	n.closeErr = errors.Join(errs...)
	close(n.done)
}

// Close stops the node and waits until it has released its files and ports.
// It does not hand over leadership; see [Node.Membership].
func (n *Node) Close() error {
	n.stop(replog.ErrClosed)
	<-n.done
	return n.closeErr
}

// Guard returns what secures the node's ports, for those that the caller serves.
func (n *Node) Guard() *trust.Guard { return n.guard }

// Done is closed once the node has stopped, by Close or by itself.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, or nil if it has not.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, replog.ErrClosed) {
		return err
	}
	return nil
}

// Budget returns what the node may hold.
func (n *Node) Budget() memory.Budget {
	budget := memory.Divide(n.cfg.MaxMemory)
	budget.Streams = n.cfg.MaxStreams
	return budget
}

// ElectionTimeout returns that of the node's Config, or the default.
func (n *Node) ElectionTimeout() time.Duration { return n.cfg.ElectionTimeout }

// Machine returns this node's replica, which may be behind the leader's.
func (n *Node) Machine() *fsm.Machine { return n.machine }

// machineState is an fsm.Machine as the log sees it. The response to an entry is a *fsm.Result.
type machineState struct {
	*fsm.Machine
	audit *maintain.Auditor
}

func (m machineState) Apply(index, term uint64, data []byte) (any, error) {
	result, err := m.Machine.Apply(index, term, data)
	if err == nil && result.Audited != nil {
		m.audit.Begin(result.Audited)
	}
	return result, err
}

func (m machineState) Freeze() io.WriterTo { return m.Machine.Freeze() }
