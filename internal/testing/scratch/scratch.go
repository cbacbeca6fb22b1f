// Package scratch starts throwaway clusters of real processes, built from this source tree, for
// tests, examples and benchmarks.
package scratch

import (
	"context"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

// startTimeout is generous, for a machine busy with other tests.
const startTimeout = 2 * time.Minute

// Cluster runs on free ports, in a temporary directory.
type Cluster struct {
	*localcluster.Cluster
	cleanUp func()
}

// Start returns a cluster whose nodes are ready. Args are added to each `dfnode serve`.
func Start(ctx context.Context, nodes int, args ...string) (*Cluster, error) {
	return start(ctx, localcluster.Config{Nodes: nodes, Args: args})
}

func start(ctx context.Context, config localcluster.Config) (_ *Cluster, err error) {
	if config.Binary == "" {
		if config.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	port, release, err := testport.Reserve(config.Nodes * localcluster.PortsPerNode)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "dfnode-scratch-")
	if err != nil {
		release()
		return nil, err
	}
	c := &Cluster{cleanUp: func() {
		_ = os.RemoveAll(dir)
		release()
	}}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	config.Dir, config.Listen = dir, netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port))
	if c.Cluster, err = localcluster.Start(ctx, config); err != nil {
		c.cleanUp()
		return nil, err
	}
	return c, nil
}

// Close kills the nodes and deletes their data.
func (c *Cluster) Close() {
	c.Kill()
	c.cleanUp()
}

// ForTest is Start for the length of a test. If the test fails, it shows the end of each node's log.
func ForTest(t testing.TB, nodes int, args ...string) *Cluster {
	t.Helper()
	return forTest(t, localcluster.Config{Nodes: nodes, Args: args})
}

// SecureForTest is ForTest with TLS.
func SecureForTest(t testing.TB, nodes int, args ...string) *Cluster {
	t.Helper()
	return forTest(t, localcluster.Config{Nodes: nodes, Args: args, TLS: true})
}

func forTest(t testing.TB, config localcluster.Config) *Cluster {
	t.Helper()
	c, err := start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, node := range c.Nodes {
			if t.Failed() {
				t.Logf("the log of %s ends:\n%s", node.ID, node.LogTail(30))
			}
		}
		c.Close()
	})
	return c
}

// Client returns a client of all the nodes, closed when the test ends. It is an admin, unless options say otherwise.
func (c *Cluster) Client(t testing.TB, options ...client.Option) *client.Client {
	t.Helper()
	made, err := client.New(c.Endpoints(), append([]client.Option{client.WithCredentials(c.Admin)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = made.Close() })
	return made
}
