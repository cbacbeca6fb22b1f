// Package localcluster runs real dfnode processes on loopback, and kills, pauses, wipes and restarts
// them. No node outlives the process that started it. Package scratch adds what tests, examples and
// benchmarks need: the binary, free ports and a temporary directory.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster/freeport"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// PortsPerNode is the distance between the client ports of two nodes.
	PortsPerNode = 10
	// httpOffset is the distance from a node's client port to its HTTP port, the last that it uses.
	httpOffset   = 3
	pollInterval = 20 * time.Millisecond
)

// Config describes a cluster.
type Config struct {
	// Binary is the path of dfnode.
	Binary string
	// Dir holds a data directory and a log for each node.
	Dir   string
	Nodes int
	// Listen is the first node's client address, on loopback.
	Listen netip.AddrPort
	// TLS secures the cluster, with a CA that is made in Dir.
	TLS bool
	// Args are added to each `dfnode serve`.
	Args []string
	// Env is added to each node's environment, which inherits no DFNODE_ variable.
	Env []string
	// NodeEnv, if set, adds to it for one node. It is called for each, before any starts.
	NodeEnv func(*Node) ([]string, error)
}

// Cluster is a set of nodes named n1, n2 and so on. It is safe for concurrent use.
type Cluster struct {
	Nodes []*Node
	// With TLS, PKI holds a credential for each node, under its ID, and that of Admin.
	PKI   pki.Dir
	Admin client.Credentials
}

// Start launches the nodes, and returns once each is ready. The context bounds only that wait.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c, err := layOut(config)
	if err != nil {
		return nil, err
	}
	for _, node := range c.Nodes {
		if err = node.Start(); err != nil {
			break
		}
	}
	if err == nil {
		err = c.WaitReady(ctx)
	}
	if err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func layOut(config Config) (*Cluster, error) {
	host, first := config.Listen.Addr(), int(config.Listen.Port())
	if !host.IsLoopback() || first == 0 || config.Nodes < 1 || config.Nodes > (1<<16-first)/PortsPerNode {
		return nil, fmt.Errorf("cannot run %d nodes from %v: they need a loopback address, and %d ports each", config.Nodes, config.Listen, PortsPerNode)
	}
	c := &Cluster{}
	for i := range config.Nodes {
		id, port := "n"+strconv.Itoa(i+1), uint16(first+i*PortsPerNode)
		c.Nodes = append(c.Nodes, &Node{
			ID: id, DataDir: filepath.Join(config.Dir, id), LogPath: filepath.Join(config.Dir, id+".log"),
			Address: netip.AddrPortFrom(host, port).String(), HTTPAddress: netip.AddrPortFrom(host, port+httpOffset).String(),
		})
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	if config.TLS {
		if err := c.secure(pki.Dir(filepath.Join(config.Dir, "pki"))); err != nil {
			return nil, err
		}
	}
	for _, node := range c.Nodes {
		// Whatever holds the port could pass for a ready node.
		if err := freeport.Check("tcp", node.HTTPAddress); err != nil {
			return nil, fmt.Errorf("node %s cannot have its ports, from %s on: %w", node.ID, node.Address, err)
		}
		if node.env = config.Env; config.NodeEnv != nil {
			own, err := config.NodeEnv(node)
			if err != nil {
				return nil, err
			}
			node.env = slices.Concat(node.env, own)
		}
		node.argv = append([]string{
			config.Binary, "serve", "--id", node.ID, "--data", node.DataDir, "--listen", node.Address,
			"--join", strings.Join(c.Endpoints(), ","), "--expect", strconv.Itoa(config.Nodes), "--exit-with-stdin",
		}, config.Args...)
		if config.TLS {
			node.argv = append(node.argv, "--tls-dir", c.PKI.Path(node.ID))
		}
	}
	return c, nil
}

func (c *Cluster) secure(dir pki.Dir) error {
	c.PKI, c.Admin = dir, client.Credentials{Dir: dir.Path(pki.AdminName)}
	var ids []string
	for _, node := range c.Nodes {
		ids, node.Credentials = append(ids, node.ID), c.Admin
	}
	return dir.Init(pki.FirstRequests(ids, nil, 0)...)
}

// Endpoints returns the client address of every node.
func (c *Cluster) Endpoints() []string {
	endpoints := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		endpoints[i] = node.Address
	}
	return endpoints
}

// WaitReady waits until every node reaches a quorum. It fails at once if one is not running.
func (c *Cluster) WaitReady(ctx context.Context) error {
	return poll(ctx, "a quorum", func() (bool, error) {
		all := true
		for _, node := range c.Nodes {
			if err := node.checkRunning(); err != nil {
				return false, err
			}
			all = all && node.ready(ctx)
		}
		return all, nil
	})
}

// Leader waits until a node that is neither paused nor dead says that it leads.
func (c *Cluster) Leader(ctx context.Context) (leader *Node, err error) {
	err = poll(ctx, "a leader", func() (bool, error) {
		for _, node := range c.Nodes {
			if node.active() && node.leads(ctx) {
				leader = node
				return true, nil
			}
		}
		return false, nil
	})
	return leader, err
}

func (n *Node) leads(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c, err := client.New([]string{n.Address}, client.WithCredentials(n.Credentials))
	if err != nil {
		return false
	}
	defer c.Close()
	status, err := c.Status(ctx)
	return err == nil && status.Leader == n.ID
}

// Kill ends every node at once, as a power cut would.
func (c *Cluster) Kill() {
	var killing sync.WaitGroup
	for _, node := range c.Nodes {
		killing.Go(node.Kill)
	}
	killing.Wait()
}

// Stop ends every node with [Node.Stop].
func (c *Cluster) Stop(ctx context.Context) error {
	var stopping sync.WaitGroup
	errs := make([]error, len(c.Nodes))
	for i, node := range c.Nodes {
		stopping.Go(func() { errs[i] = node.Stop(ctx) })
	}
	stopping.Wait()
	return errors.Join(errs...)
}

func poll(ctx context.Context, what string, probe func() (bool, error)) error {
	for {
		if found, err := probe(); found || err != nil {
			return err
		}
		if !wait.For(ctx, pollInterval) {
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
}
