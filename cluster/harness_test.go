package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/testing/testbuffer"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

const (
	rigElection = 400 * time.Millisecond
	rigPatience = 60 * time.Second
	poisonEntry = "poison"
)

// tally is a state machine that counts and hashes its entries, whatever they hold.
type tally struct {
	mu    sync.Mutex
	state tallyState
	// restoring, if set, is called during each restore.
	restoring func()
}

type tallyState struct{ Index, Count, Hash uint64 }

func (s tallyState) WriteTo(w io.Writer) (int64, error) {
	return int64(binary.Size(s)), binary.Write(w, binary.BigEndian, s)
}

func (m *tally) Apply(index, _ uint64, data []byte) (any, error) {
	if string(data) == poisonEntry {
		return nil, errors.New("unknown entry format")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = tallyState{index, m.state.Count + 1, uint64(crc32.Update(uint32(m.state.Hash), crc32.IEEETable, data))}
	return m.state.Count, nil
}

func (m *tally) Restore(r io.Reader) error {
	if m.restoring != nil {
		m.restoring()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return binary.Read(r, binary.BigEndian, &m.state)
}

func (m *tally) read() tallyState {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *tally) Freeze() io.WriterTo   { return m.read() }
func (m *tally) Index() uint64         { return m.read().Index }
func (m *tally) Levels() (_, _ uint32) { return 1, 1 }
func (m *tally) Size() int64           { return 0 }

// rigNode is a node with its gRPC server, as a process would run them.
type rigNode struct {
	*Node    // nil while stopped
	t        testing.TB
	conf     Config
	logs     testbuffer.Buffer
	tally    *tally
	grpc     *grpc.Server
	listener net.Listener

	serve     replog.TermFunc
	restoring func()
}

type rig []*rigNode

// newRig prepares nodes n1, n2, ... that expect each other, and starts none.
func newRig(t testing.TB, size int, tweaks ...func(*Config)) rig {
	var nodes rig
	var join []string
	for i := range size {
		nodes = append(nodes, newRigNode(t, fmt.Sprint("n", i+1)))
		join = append(join, nodes[i].conf.Listen)
	}
	for _, n := range nodes {
		n.conf.Join, n.conf.Expect = join, size
		for _, tweak := range tweaks {
			tweak(&n.conf)
		}
	}
	return nodes
}

func startRig(t testing.TB, size int, tweaks ...func(*Config)) rig {
	nodes := newRig(t, size, tweaks...)
	nodes.up()
	nodes.awaitVoters()
	return nodes
}

func freeListen(t testing.TB) string { return fmt.Sprint("127.0.0.1:", testport.Block(t, 3)) }

func newRigNode(t testing.TB, name string, join ...string) *rigNode {
	n := &rigNode{t: t, serve: func(ctx context.Context, _ *replog.Proposer) error { <-ctx.Done(); return nil }}
	n.conf = Config{
		Name: name, DataDir: filepath.Join(t.TempDir(), name), Listen: freeListen(t), Join: join, ElectionTimeout: rigElection,
		Logger: slog.New(slog.NewTextHandler(&n.logs, nil)),
	}
	t.Cleanup(func() {
		n.down()
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, n.logs.String())
		}
	})
	return n
}

func (n *rigNode) up() {
	n.t.Helper()
	n.tally = &tally{restoring: n.restoring}
	node, err := newNode(n.conf, ops.NewMachine())
	if err == nil {
		err = node.start(n.tally, n.serve)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	n.attach(node)
}

// attach serves a node that has started.
func (n *rigNode) attach(node *Node) {
	n.t.Helper()
	n.Node, n.grpc = node, grpc.NewServer()
	listener, err := net.Listen("tcp", n.conf.Listen)
	if err != nil {
		n.t.Fatal(err)
	}
	node.Membership.RegisterPeerService(n.grpc)
	server := n.grpc
	go func() { _ = server.Serve(listener) }()
	n.listener = listener
}

func (n *rigNode) down() {
	if n.Node == nil {
		return
	}
	n.grpc.Stop()
	_ = n.listener.Close() // Serve may not have begun
	if err := n.Close(); err != nil {
		n.t.Error(err)
	}
	n.Node = nil
}

func (n *rigNode) wipe() {
	n.down()
	if err := os.RemoveAll(n.conf.DataDir); err != nil {
		n.t.Fatal(err)
	}
}

func (n *rigNode) logged(text string) int { return strings.Count(n.logs.String(), text) }

func (n *rigNode) awaitLog(text string) {
	n.t.Helper()
	waitUntil(n.t, n.conf.Name+" logs "+text, func() bool { return n.logged(text) > 0 })
}

func (n *rigNode) awaitFailure(cause string) {
	n.t.Helper()
	select {
	case <-n.Done():
	case <-time.After(rigPatience):
		n.t.Fatalf("%s is still running", n.conf.Name)
	}
	if err := n.Err(); err == nil || !strings.Contains(err.Error(), cause) {
		n.t.Fatalf("%s stopped with %v, want %q", n.conf.Name, err, cause)
	}
}

func waitUntil(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(rigPatience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (r rig) up() {
	for _, n := range r {
		n.up()
	}
}

func (r rig) down() {
	for _, n := range r {
		n.down()
	}
}

func (r rig) without(others ...*rigNode) rig {
	return slices.DeleteFunc(slices.Clone(r), func(n *rigNode) bool { return slices.Contains(others, n) })
}

// leading waits for a node that serves its term, and that every running node follows.
func (r rig) leading() (leader *rigNode) {
	r[0].t.Helper()
	waitUntil(r[0].t, "the nodes agree on a leader", func() bool {
		leader = nil
		believed := map[string]bool{}
		for _, n := range r {
			if n.Node == nil {
				continue
			}
			member, _, _ := n.Peers.Leader()
			believed[member.ID] = true
			if term := n.Log.LatestTerm(); member.Self && term != nil && term.Leads() {
				leader = n
			}
		}
		return leader != nil && len(believed) == 1
	})
	return leader
}

// awaitVoters waits until, on every node, the members are exactly these nodes as voters.
func (r rig) awaitVoters() {
	r[0].t.Helper()
	waitUntil(r[0].t, "every node is a voter", func() bool {
		for _, n := range r {
			if len(n.Log.Servers()) != len(r) || !n.dir.Identity().WasVoter ||
				slices.ContainsFunc(r, func(other *rigNode) bool { return !n.Log.IsVoter(other.Log.ID) }) {
				return false
			}
		}
		return true
	})
	r.leading()
}

// write commits count entries of a size, through elections if need be.
func (r rig) write(count, size int) {
	r[0].t.Helper()
	for i := range count {
		data := bytes.Repeat([]byte{byte(i), byte(size), 7}, size/3+1)[:size]
		waitUntil(r[0].t, "a write commits", func() bool { return r.leading().Log.Raft().Apply(data, 0).Error() == nil })
	}
}

// awaitEqual waits until the running nodes hold the same state, of at least count entries.
func (r rig) awaitEqual(count uint64) {
	r[0].t.Helper()
	waitUntil(r[0].t, "the replicas are equal", func() bool {
		want := r.leading().tally.read()
		return want.Count >= count && !slices.ContainsFunc(r, func(n *rigNode) bool { return n.Node != nil && n.tally.read() != want })
	})
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
