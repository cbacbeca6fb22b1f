// Package raftnet carries Raft's RPCs between nodes. It wraps hashicorp/raft's
// network transport to address nodes by ID, bound the size of a request, and
// steer around faults of the library.
package raftnet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/logging"
)

const pooledConns = 3

// errStopped ends an RPC that no longer matters.
var errStopped = fmt.Errorf("no longer replicating: %w", context.Canceled)

// Host is what the transport needs to know of its node.
type Host interface {
	// ClusterID is empty until the node has a cluster; until then no one may connect.
	ClusterID() string
	// AddressOf returns where a node listens, or "".
	AddressOf(id raft.ServerID) string
	// Leads reports whether the node is still the leader of term.
	Leads(term uint64) bool
	// HasMember reports whether id is in the latest configuration.
	HasMember(id raft.ServerID) bool
	// SnapshotIndex returns the last index in the node's own snapshot.
	SnapshotIndex() uint64
	// AwaitStored returns once the node's own disk holds its log up to an index.
	AwaitStored(ctx context.Context, index uint64) error
	// CheckRequest sees each request from a peer before Raft does, and refuses it with an error. It may block.
	CheckRequest(request any) error
	// MayCanvass reports whether the node may ask a voter for its vote.
	MayCanvass(voter raft.ServerID) bool
	// Saw is told that a peer's disk holds a term, and that term's entry at index unless that is zero.
	Saw(id raft.ServerID, term, index uint64)
}

// Config sets up a Transport. For TLS, wrap Listener and set Secure.
type Config struct {
	ID       raft.ServerID
	Host     Host
	Listener net.Listener // the Transport closes it
	// Secure takes over each connection that the Transport opens.
	Secure func(context.Context, net.Conn) (net.Conn, error)
	// Patience is how long a connection may stall.
	Patience time.Duration
	// RedialInterval is the pause between attempts to reach a follower.
	RedialInterval time.Duration
	Logger         *slog.Logger
}

// Transport is a raft.Transport in which a node's address is its ID.
type Transport struct {
	cfg       Config
	inner     *raft.NetworkTransport
	stream    *stream
	ctx       context.Context
	cancel    context.CancelFunc
	incoming  chan raft.RPC
	followers followers
	outages   outages
	contact   contact
	// turns holds a channel for each follower, which is full while it is being asked to confirm.
	turns sync.Map
}

// Raft turns pre-vote off if a transport lacks it.
var _ interface {
	raft.Transport
	raft.WithPreVote
	raft.WithClose
} = (*Transport)(nil)

// New starts serving cfg.Listener.
func New(cfg Config) *Transport {
	t := &Transport{cfg: cfg, incoming: make(chan raft.RPC), outages: outages{logger: cfg.Logger}}
	t.contact.hangUps, t.contact.refusals = make(chan struct{}, 1), make(chan struct{}, 1)
	t.contact.open = map[digest]int{}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.stream = &stream{cfg: cfg, ctx: t.ctx, contact: &t.contact, stays: map[raft.ServerID]stay{}}
	t.inner = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  t.stream,
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         1,
		MsgpackUseNewTimeFormat: true,
		Logger:                  logging.HCLog(cfg.Logger),
	})
	go t.receive()
	go t.probeOnHangUps()
	return t
}

// Close ends every connection and every RPC in flight.
func (t *Transport) Close() error {
	err := t.inner.Close()
	t.cancel()
	return err
}

// Consumer implements raft.Transport.
func (t *Transport) Consumer() <-chan raft.RPC { return t.incoming }

// LocalAddr implements raft.Transport.
func (t *Transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.cfg.ID) }

// EncodePeer implements raft.Transport.
func (*Transport) EncodePeer(_ raft.ServerID, address raft.ServerAddress) []byte {
	return []byte(address)
}

// DecodePeer implements raft.Transport.
func (*Transport) DecodePeer(peer []byte) raft.ServerAddress { return raft.ServerAddress(peer) }

// SetHeartbeatHandler ignores the handler, so that heartbeats go through Raft's
// main loop. Handled beside it, they race with elections and can split the
// replicas (https://github.com/hashicorp/raft/issues/695).
func (*Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline must decline. The leader writes its log beside its followers, and only AppendEntries
// holds their answers back until that write is done; through a pipeline, Raft would commit an entry that a
// minority has stored. See ../SAFETY.md. (A pipeline can also deadlock after a rejected append.)
func (*Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	err := t.canvass(id, func() error { return t.inner.RequestVote(id, target, req, resp) })
	if err == nil && resp.Granted {
		t.cfg.Host.Saw(id, req.Term, 0)
	}
	return err
}

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.canvass(id, func() error { return t.inner.RequestPreVote(id, target, req, resp) })
}

// canvass makes a vote RPC. Raft would log each failure, in every election.
func (t *Transport) canvass(id raft.ServerID, rpc func() error) error {
	if !t.cfg.Host.MayCanvass(id) {
		return nil // the empty response grants nothing
	}
	err := t.call(rpc)
	if t.ctx.Err() == nil {
		t.outages.note(id, err)
	}
	if err != nil {
		return logging.Reported(err)
	}
	return nil
}

// TimeoutNow implements raft.Transport.
func (t *Transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.call(func() error { return t.inner.TimeoutNow(id, target, req, resp) })
}

// Nominate makes a node, which may be this one, stand for election at once.
func (t *Transport) Nominate(id raft.ServerID) error {
	req := &raft.TimeoutNowRequest{RPCHeader: t.header()}
	if id == t.cfg.ID {
		return t.ask(req).Error
	}
	return t.TimeoutNow(id, raft.ServerAddress(id), req, new(raft.TimeoutNowResponse))
}

func (t *Transport) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(t.cfg.ID), Addr: []byte(t.cfg.ID)}
}

// RaiseTerm makes this node a follower in a later term, with no leader.
func (t *Transport) RaiseTerm(term uint64) {
	t.ask(&raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term})
}

// call tries rpc until it gets past the pooled connections, each of which
// fails once after it has been idle or the peer has restarted.
func (t *Transport) call(rpc func() error) (err error) {
	for range pooledConns + 1 {
		err = rpc()
		if err != nil && t.ctx.Err() != nil {
			return errStopped
		}
		if err == nil || errors.Is(err, errConnect) || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}
