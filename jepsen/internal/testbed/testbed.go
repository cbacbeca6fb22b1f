// Package testbed is a cluster of real processes with fault hooks, on a network of proxies.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testport"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/proxy"
)

// Tag is the build tag of the hooks.
const Tag = "faults"

// The services of a host, as a [proxy.Route] names them.
const (
	GRPC   = "grpc"
	Raft   = "raft"
	Gossip = "gossip"
)

const (
	startLimit   = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

var loopback = netip.MustParseAddr("127.0.0.1")

// Each is built once, so that a campaign tests one version.
var buildNode = sync.OnceValues(func() (string, error) { return scratch.Build("./cmd/dfnode", Tag) })

// Testbed is safe for concurrent use.
type Testbed struct {
	history.Header
	Dir      string
	Nodes    []*Node
	Network  *proxy.Network
	Recorder *history.Recorder

	cluster      *localcluster.Cluster
	releasePorts func()

	taskBinary    string
	firstTaskPort int
	tasksStarted  atomic.Int64

	writers     []client.Credentials // none without TLS
	writersUsed atomic.Int64
}

// Start builds dfnode with its hooks, runs a cluster in dir, and begins a history at historyPath.
func Start(ctx context.Context, header history.Header, dir, historyPath string) (_ *Testbed, err error) {
	binary, err := firstBinary(header.Mixed)
	if err != nil {
		return nil, err
	}
	taskBinary, err := buildTask()
	if err != nil {
		return nil, err
	}
	nodePorts := header.Nodes * localcluster.PortsPerNode
	port, release, err := testport.Reserve(nodePorts + taskPorts)
	if err != nil {
		return nil, err
	}
	b := &Testbed{Header: header, Dir: dir, Network: proxy.New(), releasePorts: release, taskBinary: taskBinary, firstTaskPort: port + nodePorts}
	defer func() {
		if err != nil {
			_ = b.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	b.cluster, err = localcluster.Start(ctx, localcluster.Config{
		Binary: binary, Dir: dir, Nodes: header.Nodes, Listen: netip.AddrPortFrom(loopback, uint16(port)),
		Args:    []string{"--election-timeout", header.ElectionTimeout.String(), "--snapshot-bytes", strconv.Itoa(header.SnapshotBytes)},
		NodeEnv: b.addNode, TLS: header.TLS,
	})
	if err == nil && header.TLS {
		err = b.issueWriters()
	}
	if err != nil {
		return nil, err
	}
	b.Recorder, err = history.Create(historyPath, header)
	return b, err
}

func (b *Testbed) addNode(process *localcluster.Node) (env []string, err error) {
	first := netip.MustParseAddrPort(process.Address)
	for offset, service := range []string{GRPC, Raft, Gossip} {
		b.Network.Serve(process.ID, service, netip.AddrPortFrom(first.Addr(), first.Port()+uint16(offset)).String())
	}
	way, err := b.Network.Attach(process.ID)
	if err != nil {
		return nil, err
	}
	n := &Node{Node: process, bed: b, settings: way.Settings(), settingsPath: filepath.Join(b.Dir, process.ID+".settings")}
	n.settings.DataDir, n.settings.Bug = process.DataDir, b.Bug
	b.Nodes = append(b.Nodes, n)
	return []string{control.Variable + "=" + n.settingsPath}, errors.Join(n.connect(), n.settings.Write(n.settingsPath))
}

// Close ends every process, and leaves the history and the nodes' logs and data.
func (b *Testbed) Close() error {
	var errs []error
	if b.Recorder != nil {
		b.Kill(b.Nodes)
		for _, n := range b.Nodes {
			n.notePanics()
		}
		errs = append(errs, b.Recorder.Close())
	}
	if b.cluster != nil {
		b.cluster.Kill()
	}
	for _, n := range b.Nodes {
		errs = append(errs, n.conn.Close(), n.disk().Discard(), os.Remove(n.settingsPath))
	}
	b.Network.Close()
	b.releasePorts()
	return errors.Join(errs...)
}

// Each acts on nodes side by side.
func (*Testbed) Each(nodes []*Node, act func(*Node) error) error {
	var acting sync.WaitGroup
	errs := make([]error, len(nodes))
	for i, n := range nodes {
		acting.Go(func() { errs[i] = act(n) })
	}
	acting.Wait()
	return errors.Join(errs...)
}

// Kill ends nodes at once.
func (b *Testbed) Kill(nodes []*Node) {
	_ = b.Each(nodes, func(n *Node) error { n.Kill(); return nil })
}

// IsNode reports whether a host is a node.
func (b *Testbed) IsNode(host string) bool {
	return slices.ContainsFunc(b.Nodes, func(n *Node) bool { return n.ID == host })
}

// Client is a host with a Go client.
type Client struct {
	*client.Client
	Name string
	way  *proxy.Proxy
}

// NewClient returns a client that knows only the nodes given.
func (b *Testbed) NewClient(name string, nodes []*Node) (*Client, error) {
	way, err := b.Network.Attach(name)
	if err != nil {
		return nil, err
	}
	made, err := client.New(Endpoints(nodes), client.WithCredentials(b.nextWriter()), client.WithDialOptions(grpc.WithContextDialer(way.Dial)))
	if err != nil {
		way.Close()
		return nil, err
	}
	return &Client{made, name, way}, nil
}

// Endpoints returns the client addresses of nodes.
func Endpoints(nodes []*Node) (endpoints []string) {
	for _, n := range nodes {
		endpoints = append(endpoints, n.Address)
	}
	return endpoints
}

// Close says goodbye to the cluster.
func (c *Client) Close() {
	_ = c.Client.Close()
	c.way.Close()
}

// GrowLog adds entries that change nothing, until ctx ends.
func (c *Client) GrowLog(ctx context.Context, entries int) {
	for ; entries > 0 && ctx.Err() == nil; entries-- {
		_, _, _ = c.Limits(ctx) // a read is an entry too
	}
}

// Vanish is how the death of the client's process looks to the cluster. Close must still follow.
func (c *Client) Vanish() { c.way.Close() }

// Poll tries until it succeeds. When ctx ends, it returns the last failure that this did not cause.
func Poll(ctx context.Context, try func() error) error {
	for last := error(nil); ; {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !wait.For(ctx, pollInterval) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}
