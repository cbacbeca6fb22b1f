// Package cluster runs one node of a dfnode cluster: it finds the other nodes,
// founds or joins the cluster, and replicates the state machine with Raft.
//
// This package is a part of the server. Programs use package client.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/raftnet"
	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/gossip"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
)

// errNodeClosed is the cause of a stop that was asked for.
var errNodeClosed = errors.New("the node is closed")

// Node is a running member of a cluster, or one that is waiting to become one.
type Node struct {
	cfg     Config
	logger  *slog.Logger
	metrics *metrics
	id      raft.ServerID
	machine *fsm.Machine
	state   stateMachine // the machine, as replication sees it

	guard     *trust.Guard // nil without security
	dir       *storage.Dir
	transport *raftnet.Transport
	gossip    *gossip.Pool
	book      *addressBook
	witness   *witness
	rollback  *rollbackCheck
	conns     *peerConns
	running   atomic.Pointer[raft.Raft] // nil until the node has a cluster

	leader        leaderView
	reign         atomic.Pointer[reign]     // the latest term this node served as leader
	committer     atomic.Pointer[committer] // of that term
	changingSeats chan struct{}             // held while changing the members or the leader
	wakeDiscovery wakeup

	audit    auditor
	holdback atomic.Pointer[string] // which members keep the format level from rising
	disk     diskWatch
	caughtUp atomic.Bool // at some time since it started

	ctx      context.Context // ends when the node starts to stop
	stop     context.CancelCauseFunc
	tasks    sync.WaitGroup
	done     chan struct{}
	closeErr error
}

func newNode(cfg Config, state stateMachine) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	guard, err := trust.NewGuard(cfg.TLSDir, cfg.Logger)
	if err != nil {
		return nil, err
	}
	n := &Node{
		guard:         guard,
		cfg:           cfg,
		logger:        cfg.Logger,
		metrics:       newMetrics(cfg.Version),
		state:         state,
		conns:         newPeerConns(append(guard.DialOptions(), cfg.DialOptions...)),
		leader:        leaderView{changed: make(chan struct{})},
		changingSeats: make(chan struct{}, 1),
		wakeDiscovery: newWakeup(),
		audit:         auditor{due: newWakeup(), began: time.Now()},
		done:          make(chan struct{}),
	}
	n.metrics.registry.MustRegister(scrape{n})
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	return n, nil
}

func (n *Node) start(serve termFunc) error {
	d := &discovery{Node: n, serve: serve}
	err := n.open()
	if err == nil {
		err = d.resume()
	}
	if err != nil {
		n.stop(err)
		n.shutDown()
		return context.Cause(n.ctx)
	}
	n.tasks.Go(d.run)
	n.tasks.Go(d.mergeGossip)
	n.tasks.Go(n.watchDisk)
	n.tasks.Go(func() { n.stop(n.witness.keepSaving(n.ctx, n.servers)) })
	n.tasks.Go(n.keepUp)
	n.tasks.Go(n.runAudits)
	n.tasks.Go(func() { n.guard.Run(n.ctx) })
	context.AfterFunc(n.ctx, n.shutDown)
	return nil
}

func (n *Node) open() (err error) {
	if n.dir, err = storage.Open(n.cfg.DataDir, n.cfg.Name, n.logger, n.stop); err != nil {
		return err
	}
	n.dir.Log.OnAppend = func(took time.Duration) { n.metrics.sync.Observe(took.Seconds()) }
	n.id = raft.ServerID(n.dir.Identity().ID)
	n.book = newAddressBook(n.dir.Addresses())
	n.book.confirm(n.self())
	if n.witness, err = newWitness(n.dir); err != nil {
		return err
	}
	if n.rollback, err = newRollbackCheck(n.dir, n.cfg.ElectionTimeout, n.logger); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", n.cfg.RaftListen)
	if err != nil {
		return fmt.Errorf("listening for Raft: %w", err)
	}
	n.transport = raftnet.New(raftnet.Config{
		ID:             n.id,
		Host:           transportHost{n},
		Listener:       n.guard.NodeListener(listener),
		Secure:         n.guard.SecureNodeConn,
		Patience:       max(3*n.cfg.ElectionTimeout, 2*time.Second),
		RedialInterval: min(n.cfg.ElectionTimeout/10, 100*time.Millisecond),
		Logger:         n.logger,
	})
	n.gossip, err = gossip.Start(gossip.Config{
		Listen:    n.cfg.GossipListen,
		Advertise: n.cfg.GossipAdvertise,
		Role:      gossip.RoleNode,
		Label:     n.cfg.Advertise,
		Keys:      n.guard.GossipKeys,
		OnChange: func(member gossip.Member, alive bool) {
			if member.Role == gossip.RoleNode {
				n.wakeDiscovery.signal()
			} else if c := n.committer.Load(); c != nil {
				c.tasks.gossipChanged(member.Name, alive)
			}
		},
		Logger: n.logger,
	})
	return err
}

// shutDown releases whatever the node has opened, once n.ctx has ended.
func (n *Node) shutDown() {
	var errs []error
	if n.transport != nil {
		errs = append(errs, n.transport.Close())
	}
	n.stopRaft()
	n.tasks.Wait()
	n.stopRaft() // discovery may have started it meanwhile
	n.leader.set(Member{})
	if n.gossip != nil {
		errs = append(errs, n.gossip.Close())
	}
	n.conns.close()
	if n.dir != nil {
		errs = append(errs, n.dir.Close())
	}
	n.closeErr = errors.Join(errs...)
	close(n.done)
}

// Close stops the node and waits until it has released its files and ports.
// It does not hand over leadership; see [Node.TransferLeadership].
func (n *Node) Close() error {
	n.stop(errNodeClosed)
	<-n.done
	return n.closeErr
}

// Guard returns what secures the node's ports, for those that the caller serves.
func (n *Node) Guard() *trust.Guard { return n.guard }

// Done is closed once the node has stopped, by Close or by itself.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, or nil if it has not.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errNodeClosed) {
		return err
	}
	return nil
}

// wakeup tells a loop to look again. Signals merge, and none is lost.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}
