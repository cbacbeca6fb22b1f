package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

const (
	clusterSize = 3
	// startTimeout allows for a node that loads a large state.
	startTimeout = 5 * time.Minute
	probeTimeout = 2 * time.Second
)

// setup is how a workload's clusters differ from the defaults.
type setup struct {
	electionTimeout, syncDelay time.Duration
	dfnodeArgs, etcdArgs       []string
	tls                        bool
	// scripted says that the workload starts its own servers.
	scripted bool
}

// system is what differs between dfnode, etcd and the echo server.
type system interface {
	// launch starts the nodes of c, whose ports begin at port, and adds them to it.
	launch(ctx context.Context, b *bench, c *cluster, port int) error
	// probe asks one node about itself. It fails unless the node can serve.
	probe(ctx context.Context, node *localcluster.Node) (leads bool, term uint64, err error)
	// target gives each client the addresses that endpoints returns for its number.
	target(name string, endpoints func(client int) []string) measure.Target
}

func newSystem(name string) system {
	switch name {
	case dfnodeName:
		return &dfnodeSystem{}
	case etcdName:
		return &etcdSystem{}
	case echoName:
		return echoSystem{}
	}
	return nil
}

type cluster struct {
	system
	setup
	dir          string
	nodes        []*localcluster.Node
	releasePorts func()
}

func (c *cluster) start(ctx context.Context, b *bench) (err error) {
	if c.dir, err = os.MkdirTemp(b.scratch, "cluster-"); err != nil {
		return err
	}
	var port int
	if port, c.releasePorts, err = testport.Reserve(clusterSize * localcluster.PortsPerNode); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := c.launch(ctx, b, c, port); err != nil {
		return err
	}
	_, _, err = c.settle(ctx)
	return err
}

func (c *cluster) close() {
	(&localcluster.Cluster{Nodes: c.nodes}).Kill()
	if c.releasePorts != nil {
		c.releasePorts()
	}
	_ = os.RemoveAll(c.dir)
}

// settle waits until every node serves, under one leader in one term.
func (c *cluster) settle(ctx context.Context) (leader *localcluster.Node, term uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		for _, node := range c.nodes {
			if !node.Running() {
				return nil, 0, fmt.Errorf("node %s has ended: %s", node.ID, node.LogTail(1))
			}
		}
		if leader, term, err = c.survey(ctx); err == nil {
			return leader, term, nil
		}
		if measure.Sleep(ctx, 20*time.Millisecond) != nil {
			return nil, 0, fmt.Errorf("waiting for a leader: %w", err)
		}
	}
}

func (c *cluster) survey(ctx context.Context) (leader *localcluster.Node, term uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for i, node := range c.nodes {
		leads, own, err := c.probe(ctx, node)
		switch {
		case err != nil:
			return nil, 0, fmt.Errorf("node %s: %w", node.ID, err)
		case i > 0 && own != term:
			return nil, 0, errors.New("the nodes are in different terms")
		case leads:
			leader = node
		}
		term = own
	}
	if leader == nil {
		return nil, 0, errors.New("no node leads")
	}
	return leader, term, nil
}

// endpoints returns the addresses for each client.
func (c *cluster) endpoints(choice string, leader *localcluster.Node) func(client int) []string {
	return func(client int) []string {
		switch choice {
		case leaderOnly:
			return []string{leader.Address}
		case pinned:
			return []string{c.nodes[client%len(c.nodes)].Address}
		}
		return (&localcluster.Cluster{Nodes: c.nodes}).Endpoints()
	}
}

// spawn starts a server through this program's helper of that name.
func (c *cluster) spawn(b *bench, id, address, helper string, args ...string) error {
	node := localcluster.Process(id, c.dir+"/"+id+".log", append([]string{b.self}, args...), c.helperEnv(helper))
	node.Address = address
	c.nodes = append(c.nodes, node)
	return node.Start()
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
