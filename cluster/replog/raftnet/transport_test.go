package raftnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/internal/testing/testport"
)

type host struct {
	cluster, peerAddress string
	snapshot             uint64
	deposed, removed     atomic.Bool
	lookups              atomic.Int64
	stored               chan error // if set, gives the outcome of each write to the node's own disk
}

func (h *host) ClusterID() string                 { return h.cluster }
func (h *host) AddressOf(raft.ServerID) string    { h.lookups.Add(1); return h.peerAddress }
func (h *host) Leads(uint64) bool                 { return !h.deposed.Load() }
func (h *host) HasMember(raft.ServerID) bool      { return !h.removed.Load() }
func (h *host) SnapshotIndex() uint64             { return h.snapshot }
func (h *host) CheckRequest(any) error            { return nil }
func (h *host) MayCanvass(raft.ServerID) bool     { return true }
func (h *host) Saw(raft.ServerID, uint64, uint64) {}

func (h *host) AwaitStored(ctx context.Context, index uint64) error {
	if h.stored == nil || index == 0 {
		return nil
	}
	select {
	case err := <-h.stored:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", testport.Block(t, 1)) }

// hasty makes a transport quick to redial, and to answer a heartbeat in Raft's place.
func hasty(c *Config) { c.RedialInterval = time.Millisecond }

// start returns a transport in which no time runs out, unless a tweak says so.
func start(t *testing.T, id raft.ServerID, address string, h *host, tweaks ...func(*Config)) *Transport {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	config := Config{ID: id, Host: h, Listener: listener, Patience: time.Hour, RedialInterval: time.Hour, Logger: slog.New(slog.DiscardHandler)}
	for _, tweak := range tweaks {
		tweak(&config)
	}
	transport := New(config)
	t.Cleanup(func() { _ = transport.Close() })
	return transport
}

// newLeader returns a transport that looks for every peer at one address.
func newLeader(t *testing.T) (*Transport, *host) {
	h := &host{cluster: "c", peerAddress: freeAddress(t)}
	return start(t, "leader", freeAddress(t), h, hasty), h
}

// agree says yes to every request, and passes it on.
func agree(transport *Transport) <-chan any {
	requests := make(chan any, 100)
	go func() {
		for {
			select {
			case rpc := <-transport.Consumer():
				requests <- rpc.Command
				if _, ok := rpc.Command.(*raft.RequestVoteRequest); ok {
					rpc.Respond(&raft.RequestVoteResponse{Granted: true}, nil)
				} else {
					rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
				}
			case <-transport.ctx.Done():
				return
			}
		}
	}()
	return requests
}

func beat(from *Transport) error {
	req := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{Addr: []byte("leader")}, Term: 1}
	return from.AppendEntries("follower", "follower", req, new(raft.AppendEntriesResponse))
}

func vote(from *Transport) error {
	return from.RequestVote("follower", "follower", &raft.RequestVoteRequest{}, new(raft.RequestVoteResponse))
}

func TestHandshakeChecksClusterAndRecipient(t *testing.T) {
	for _, c := range []struct{ id, cluster, want string }{
		{"follower", "other", "not in this cluster"},
		{"follower", "", "not in this cluster"},
		{"namesake", "c", "another node"},
	} {
		leader, h := newLeader(t)
		requests := agree(start(t, raft.ServerID(c.id), h.peerAddress, &host{cluster: c.cluster}))
		if err := vote(leader); err == nil || !strings.Contains(err.Error(), c.want) || len(requests) > 0 {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func FuzzJudgeHello(f *testing.F) {
	f.Add(hello("c", "n", digestOf("sender")))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, got []byte) {
		var sender digest
		copy(sender[:], got[max(len(got)-digestBytes, 0):])
		if (judgeHello(got, "c", "n") == accepted) != bytes.Equal(got, hello("c", "n", sender)) {
			t.Fatalf("misjudged %q", got)
		}
	})
}

func TestHeartbeatsGoThroughTheMainLoop(t *testing.T) {
	leader, h := newLeader(t)
	follower := start(t, "follower", h.peerAddress, &host{cluster: "c"})
	follower.SetHeartbeatHandler(func(rpc raft.RPC) { rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil) })
	requests := agree(follower)
	must(t, beat(leader))
	if len(requests) != 1 {
		t.Fatal("the heartbeat took the fast path")
	}
	if _, err := leader.AppendEntriesPipeline("follower", "follower"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Fatalf("pipelining: %v", err)
	}
}

func TestABusyFollowerAnswersHeartbeatsButAgreesToNothing(t *testing.T) {
	leader, h := newLeader(t)
	start(t, "follower", h.peerAddress, &host{cluster: "c"}, hasty)
	var response raft.AppendEntriesResponse
	must(t, leader.AppendEntries("follower", "follower", &raft.AppendEntriesRequest{Term: 4}, &response))
	if response.Success || response.Term != 4 {
		t.Fatalf("got %+v", response)
	}
}

func TestVotesGetPastStaleConnections(t *testing.T) {
	leader, h := newLeader(t)
	follower := start(t, "follower", h.peerAddress, &host{cluster: "c"})
	var votes sync.WaitGroup
	var held []raft.RPC
	for range pooledConns { // at once, to fill the pool
		votes.Go(func() { _ = vote(leader) })
		held = append(held, <-follower.Consumer())
	}
	for _, rpc := range held {
		rpc.Respond(&raft.RequestVoteResponse{}, nil)
	}
	votes.Wait()
	must(t, follower.Close())
	agree(start(t, "follower", h.peerAddress, &host{cluster: "c"}))
	must(t, vote(leader))
}

func TestAppendOutwaitsAnAbsentFollower(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*testing.T, *Transport, *host)
		want  error
	}{
		"it returns": {func(t *testing.T, _ *Transport, h *host) {
			agree(start(t, "follower", h.peerAddress, &host{cluster: "c"}))
		}, nil},
		"the term ends": {func(_ *testing.T, _ *Transport, h *host) { h.deposed.Store(true) }, context.Canceled},
		"it is removed": {func(_ *testing.T, _ *Transport, h *host) { h.removed.Store(true) }, context.Canceled},
		"shutdown":      {func(_ *testing.T, leader *Transport, _ *host) { _ = leader.Close() }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			leader, h := newLeader(t)
			result := make(chan error, 1)
			go func() { result <- beat(leader) }()
			for h.lookups.Load() < 5 && len(result) == 0 {
				time.Sleep(time.Millisecond)
			}
			c.event(t, leader, h)
			if err := <-result; !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestAppendIsSplitAndCommitsOnlyWhatItProves(t *testing.T) {
	leader, h := newLeader(t)
	requests := agree(start(t, "follower", h.peerAddress, &host{cluster: "c"}))
	req := &raft.AppendEntriesRequest{Term: 9, PrevLogEntry: 10, PrevLogTerm: 1, LeaderCommitIndex: 99}
	for i, size := range []int{0, fragmentBytes, 3 << 20, 5<<20 + 1, 7, pieceBytes - 7} {
		req.Entries = append(req.Entries, &raft.Log{Index: uint64(11 + i), Term: uint64(2 + i), Data: bytes.Repeat([]byte{1, 2, byte(i)}, size)[:size]})
	}
	must(t, leader.AppendEntries("follower", "follower", req, new(raft.AppendEntriesResponse)))
	for _, want := range []struct{ prev, prevTerm, last uint64 }{{10, 1, 13}, {13, 4, 14}, {14, 5, 16}} {
		got := (<-requests).(*raft.AppendEntriesRequest)
		if got.PrevLogEntry != want.prev || got.PrevLogTerm != want.prevTerm || got.LeaderCommitIndex != want.last || len(got.Entries) != int(want.last-want.prev) {
			t.Fatalf("got %d entries after %d/%d, commit %d; want %+v", len(got.Entries), got.PrevLogEntry, got.PrevLogTerm, got.LeaderCommitIndex, want)
		}
		for _, entry := range got.Entries {
			if !bytes.Equal(entry.Data, req.Entries[entry.Index-11].Data) {
				t.Fatalf("entry %d changed on the way", entry.Index)
			}
		}
	}
	if p := leader.Progress("follower", 9); p.Match != 16 || !p.Reachable || leader.Progress("follower", 10).Match != 0 {
		t.Fatalf("progress is %+v", p)
	}
}

func TestAnOldSnapshotIsAcknowledgedButNotInstalled(t *testing.T) {
	leader, h := newLeader(t)
	requests := agree(start(t, "follower", h.peerAddress, &host{cluster: "c", snapshot: 50}))
	var resp raft.InstallSnapshotResponse
	must(t, leader.InstallSnapshot("follower", "follower", &raft.InstallSnapshotRequest{Term: 1, LastLogIndex: 40, Size: 5}, &resp, strings.NewReader("state")))
	for len(requests) > 0 {
		if _, ok := (<-requests).(*raft.InstallSnapshotRequest); ok {
			t.Fatal("Raft was given the snapshot")
		}
	}
	if !resp.Success {
		t.Fatal("the leader would send it again")
	}
}

func TestAStalledSnapshotReleasesTheFollower(t *testing.T) {
	t.Parallel()
	leader, h := newLeader(t)
	follower := start(t, "follower", h.peerAddress, &host{cluster: "c"}, func(c *Config) { c.Patience = 4 * time.Second })
	stalled, _ := io.Pipe()
	defer stalled.Close()
	go func() {
		req := &raft.InstallSnapshotRequest{Term: 1, LastLogIndex: 40, Size: 2 << 20}
		data := io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), stalled)
		_ = leader.inner.InstallSnapshot("follower", "follower", req, new(raft.InstallSnapshotResponse), data)
	}()
	if n, _ := io.Copy(io.Discard, (<-follower.Consumer()).Reader); n == 0 || n > 1<<20 {
		t.Fatalf("read %d bytes", n)
	}
}

func TestAFollowersCopyCountsOnlyOnceTheLeaderHasItsOwn(t *testing.T) {
	t.Parallel()
	leader, h := newLeader(t)
	h.stored = make(chan error)
	requests := agree(start(t, "follower", h.peerAddress, &host{cluster: "c"}))
	for index, ownWrite := range []error{nil, errors.New("disk full")} {
		answered := make(chan error)
		go func() {
			req := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: uint64(index), Entries: []*raft.Log{{Index: uint64(index + 1), Term: 1}}}
			answered <- leader.AppendEntries("follower", "follower", req, new(raft.AppendEntriesResponse))
		}()
		<-requests // the follower has the entry first
		must(t, beat(leader))
		<-requests
		select {
		case err := <-answered:
			t.Fatalf("Raft was answered %v before the leader's write ended", err)
		case h.stored <- ownWrite:
		}
		if err := <-answered; (err == nil) != (ownWrite == nil) || leader.Progress("follower", 1).Match != 1 {
			t.Fatalf("after a write that gave %v: error %v, progress %+v", ownWrite, err, leader.Progress("follower", 1))
		}
	}
}

// A pipeline would take a follower's answers past the wait that the test above shows.
func TestNoPipelineIsOffered(t *testing.T) {
	t.Parallel()
	leader, h := newLeader(t)
	start(t, "follower", h.peerAddress, &host{cluster: "c"})
	if _, err := leader.AppendEntriesPipeline("follower", "follower"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Fatalf("got %v", err)
	}
}

func TestARefusalCountsOnlyOnceRaftHasTheLeadersLastEntries(t *testing.T) {
	t.Parallel()
	leader, h := newLeader(t)
	follower := start(t, "follower", h.peerAddress, &host{cluster: "c", peerAddress: leader.cfg.Listener.Addr().String()})
	go func() {
		req := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ID: []byte("leader")}, Term: 1, Entries: []*raft.Log{{Index: 1, Term: 1}}}
		_ = leader.AppendEntries("follower", "follower", req, new(raft.AppendEntriesResponse))
	}()
	storing := <-follower.Consumer()
	must(t, leader.Close())
	if follower.contact.refusedBy("leader"); !follower.LeaderContact().Refused.IsZero() {
		t.Fatal("the leader counts as dead while its entries are being stored")
	}
	storing.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	<-follower.Refusals()
	if contact := follower.LeaderContact(); contact.Refused.Before(contact.Heard) {
		t.Fatalf("got %+v", contact)
	}
}

func TestOnlyAFollowersRaftConfirmsAndOnlyAfterItIsAsked(t *testing.T) {
	leader, h := newLeader(t)
	follower := start(t, "follower", h.peerAddress, &host{cluster: "c"}, hasty)
	confirm := func(ctx context.Context) <-chan bool {
		result := make(chan bool, 1)
		go func() { result <- leader.Confirm(ctx, 4, []raft.ServerID{"absent", "follower"}, 1) }()
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	first := confirm(ctx)
	for heard, excuses := (time.Time{}), 0; excuses < 3 && len(first) == 0; time.Sleep(time.Millisecond) {
		if latest := follower.LeaderContact().Heard; latest.After(heard) {
			heard, excuses = latest, excuses+1
		}
	}
	if len(first) > 0 {
		t.Fatal("the transport's answer counted")
	}
	refused := <-follower.Consumer()
	refused.Respond(&raft.AppendEntriesResponse{Term: 5}, nil)
	early := <-follower.Consumer()
	if cancel(); <-first {
		t.Fatal("a refusal counted")
	}
	second := confirm(t.Context())
	early.Respond(&raft.AppendEntriesResponse{Term: 4, Success: true}, nil)
	select {
	case <-second:
		t.Fatal("the answer to an earlier round counted")
	case rpc := <-follower.Consumer():
		rpc.Respond(&raft.AppendEntriesResponse{Term: 4, Success: true}, nil)
	}
	if !<-second {
		t.Fatal("a success did not count")
	}
}

func TestAPeerThatMovesIsNotAwaitedAtItsOldAddress(t *testing.T) {
	leader, h := newLeader(t)
	silent, err := net.Listen("tcp", h.peerAddress)
	must(t, err)
	result := make(chan error, 1)
	go func() { result <- beat(leader) }()
	stuck, err := silent.Accept()
	must(t, errors.Join(err, silent.Close()))
	defer stuck.Close()
	agree(start(t, "follower", h.peerAddress, &host{cluster: "c"}))
	leader.Moved("follower")
	must(t, <-result)
}
