// Package testcluster runs a real cluster inside a test's process, on loopback and temporary directories.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/testing/testport"
	"github.com/dfnode/dfnode/transport"
)

const (
	portsPerNode = 4
	// Patience bounds every wait for a condition. It is generous, since tests share a machine.
	Patience = time.Minute
)

// Cluster is a set of nodes, numbered from 0, that stop when the test ends.
type Cluster struct {
	// PKI holds the credentials of a cluster with TLS.
	PKI pki.Dir

	admin   client.Credentials
	t       testing.TB
	configs []cluster.Config
	servers []*transport.Server // nil while stopped
}

// Steady is a tweak for a test that needs its leader to stay, or to hand over, on a busy machine too.
func Steady(config *cluster.Config) { config.ElectionTimeout = 5 * time.Second }

// Start returns a cluster that has a leader. Each tweak is applied to each node's configuration.
func Start(t testing.TB, nodes int, tweaks ...func(*cluster.Config)) *Cluster {
	t.Helper()
	return start(t, &Cluster{}, nodes, tweaks)
}

func start(t testing.TB, c *Cluster, nodes int, tweaks []func(*cluster.Config)) *Cluster {
	t.Helper()
	c.t, c.servers = t, make([]*transport.Server, nodes)
	port, dir := testport.Block(t, portsPerNode*nodes), t.TempDir()
	var addresses []string
	for i := range nodes {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port+portsPerNode*i))
	}
	for i, address := range addresses {
		name := fmt.Sprint("n", i+1)
		config := cluster.Config{
			Name: name, DataDir: filepath.Join(dir, name), Listen: address, Join: addresses, Expect: nodes,
			Logger: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name),
		}
		for _, tweak := range tweaks {
			tweak(&config)
		}
		c.configs = append(c.configs, config)
	}
	t.Cleanup(c.stopAll)
	for i := range nodes {
		c.Restart(i)
	}
	c.Leader()
	return c
}

func (c *Cluster) stopAll() {
	var stopping sync.WaitGroup
	for i := range c.servers {
		stopping.Go(func() { c.Stop(i) })
	}
	stopping.Wait()
}

// Endpoints returns the client address of every node.
func (c *Cluster) Endpoints() []string { return slices.Clone(c.configs[0].Join) }

// Client returns a client of the given nodes, or of all, that is closed when the test ends.
func (c *Cluster) Client(t testing.TB, nodes ...int) *client.Client {
	t.Helper()
	return c.ClientWith(t, c.admin, nodes...)
}

// ClientWith is Client with other credentials.
func (c *Cluster) ClientWith(t testing.TB, credentials client.Credentials, nodes ...int) *client.Client {
	t.Helper()
	endpoints := c.Endpoints()
	if len(nodes) > 0 {
		endpoints = nil
		for _, i := range nodes {
			endpoints = append(endpoints, c.configs[i].Listen)
		}
	}
	connected, err := client.New(endpoints, client.WithCredentials(credentials))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connected.Close() })
	return connected
}

// Stop closes a node, unless it is stopped.
func (c *Cluster) Stop(node int) {
	if server := c.servers[node]; server != nil {
		c.servers[node] = nil
		if err := errors.Join(server.Err(), server.Close()); err != nil {
			c.t.Errorf("%s: %v", c.configs[node].Name, err)
		}
	}
}

// Restart starts a node on its data directory, stopping it first if it runs.
func (c *Cluster) Restart(node int) {
	c.t.Helper()
	c.Stop(node)
	server, err := transport.Start(c.configs[node])
	if err != nil {
		c.t.Fatal(err)
	}
	c.servers[node] = server
}

// Leader waits until the running nodes agree on a running leader, and returns its number.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	Until(c.t, "the nodes agree on a leader", func() bool {
		var beliefs []string
		for i, server := range c.servers {
			if server != nil {
				beliefs = append(beliefs, c.leaderAccordingTo(i))
			}
		}
		leader = slices.IndexFunc(c.configs, func(config cluster.Config) bool { return config.Name == beliefs[0] })
		return len(slices.Compact(beliefs)) == 1 && leader >= 0 && c.servers[leader] != nil
	})
	return leader
}

func (c *Cluster) leaderAccordingTo(node int) string {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	asked, err := client.New([]string{c.configs[node].Listen}, client.WithCredentials(c.admin))
	if err != nil {
		c.t.Fatal(err)
	}
	defer asked.Close()
	status, _ := asked.Status(ctx)
	return status.Leader
}

// Until waits for a condition, and fails the test if it does not come.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Context returns a context that ends with the test, or when it has run out of patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	t.Cleanup(cancel)
	return ctx
}
