package main

import (
	"context"
	"net/netip"
	"slices"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
)

const dfnodeName = "dfnode"

type dfnodeSystem struct{ credentials client.Credentials }

func (d *dfnodeSystem) launch(ctx context.Context, b *bench, c *cluster, port int) error {
	args := slices.Concat(c.dfnodeArgs, b.dfnodeArgs)
	if c.electionTimeout > 0 {
		args = append(args, "--election-timeout", c.electionTimeout.String())
	}
	started, err := localcluster.Start(ctx, localcluster.Config{
		Binary: b.self, Env: c.helperEnv(b.dfnode), Args: args, TLS: c.tls,
		Dir: c.dir, Nodes: clusterSize, Listen: netip.MustParseAddrPort(loopback(port)),
	})
	if err == nil {
		c.nodes, d.credentials = started.Nodes, started.Admin
	}
	return err
}

func (d *dfnodeSystem) probe(ctx context.Context, node *localcluster.Node) (leads bool, term uint64, err error) {
	if err := node.WaitReady(ctx); err != nil {
		return false, 0, err
	}
	c, err := client.New([]string{node.Address}, client.WithCredentials(d.credentials))
	if err != nil {
		return false, 0, err
	}
	defer c.Close()
	status, err := c.Status(ctx)
	for _, member := range status.Nodes {
		if member.ID == node.ID {
			term = member.Term
		}
	}
	return status.Leader == node.ID, term, err
}

func (d *dfnodeSystem) target(name string, endpoints func(int) []string) measure.Target {
	return measure.DFNode{Name: name, NewClient: func(number int) (*client.Client, error) {
		return client.New(endpoints(number), client.WithCredentials(d.credentials))
	}}
}
