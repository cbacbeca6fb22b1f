package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/security/pki"
)

const etcdName = "etcd"

type etcdSystem struct{ tls *tls.Config }

func (e *etcdSystem) launch(_ context.Context, b *bench, c *cluster, port int) error {
	scheme, shared := "http://", c.etcdArgs
	if c.tls {
		args, err := e.secure(pki.Dir(filepath.Join(c.dir, "pki")))
		if err != nil {
			return err
		}
		scheme, shared = "https://", append(args, shared...)
	}
	if ms := c.electionTimeout.Milliseconds(); ms > 0 {
		shared = append(shared, fmt.Sprint("--election-timeout=", ms), fmt.Sprint("--heartbeat-interval=", ms/10))
	}
	var members []string
	for i := range clusterSize {
		members = append(members, fmt.Sprintf("e%d=%s%s", i+1, scheme, loopback(port+i*localcluster.PortsPerNode+1)))
	}
	for i, member := range members {
		id, peer, _ := strings.Cut(member, "=")
		first := port + i*localcluster.PortsPerNode
		address := loopback(first)
		args := append([]string{
			"--name", id, "--data-dir", filepath.Join(c.dir, id), "--initial-cluster", strings.Join(members, ","),
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--listen-client-urls", scheme + address, "--advertise-client-urls", scheme + address,
			// With HTTP on a port of its own, gRPC is served directly, as etcd advises for production.
			"--listen-client-http-urls", scheme + loopback(first+2),
			// Under load it would otherwise spend time on a warning for each slow request.
			"--log-level", "error",
		}, shared...)
		if err := c.spawn(b, id, address, b.etcd, args...); err != nil {
			return err
		}
	}
	return nil
}

// secure makes certificates as dfnode does, and returns the arguments with which etcd demands them.
func (e *etcdSystem) secure(dir pki.Dir) (args []string, err error) {
	if err := dir.Init(pki.FirstRequests([]string{"node"}, nil, 0)...); err != nil {
		return nil, err
	}
	node, admin := dir.Path("node"), dir.Path(pki.AdminName)
	for _, port := range []string{"--", "--peer-"} {
		args = append(args, port+"client-cert-auth", port+"trusted-ca-file="+node+"/ca.crt", port+"cert-file="+node+"/tls.crt", port+"key-file="+node+"/tls.key")
	}
	e.tls, err = transport.TLSInfo{TrustedCAFile: admin + "/ca.crt", CertFile: admin + "/tls.crt", KeyFile: admin + "/tls.key"}.ClientConfig()
	return args, err
}

func (e *etcdSystem) connect(endpoints []string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: e.tls, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		// The windows of dfnode's client, which spare the pings that would estimate them.
		grpc.WithStaticStreamWindowSize(dial.Window), grpc.WithStaticConnWindowSize(dial.ConnWindow), grpc.WithNoProxy(),
	}})
}

func (e *etcdSystem) probe(ctx context.Context, node *localcluster.Node) (leads bool, term uint64, err error) {
	if err := listening(ctx, node.Address); err != nil {
		return false, 0, err // the client would wait a second before it tried again
	}
	c, err := e.connect([]string{node.Address})
	if err != nil {
		return false, 0, err
	}
	defer c.Close()
	// A linearizable read, which the node answers only once it has caught up.
	if _, err := c.Get(ctx, "probe"); err != nil {
		return false, 0, err
	}
	status, err := c.Status(ctx, node.Address)
	if err != nil {
		return false, 0, err
	}
	return status.Leader == status.Header.MemberId, status.RaftTerm, nil
}

func (e *etcdSystem) target(name string, endpoints func(int) []string) measure.Target {
	return &etcdTarget{etcdSystem: e, prefix: name + "/", endpoints: endpoints}
}

type etcdTarget struct {
	*etcdSystem
	prefix    string
	endpoints func(client int) []string
	// hedged and doubleBarrier choose other recipes than the usual.
	hedged, doubleBarrier bool
}

func (t *etcdTarget) Connect(_ context.Context, number int) (measure.Client, error) {
	c, err := t.connect(t.endpoints(number))
	if err != nil {
		return nil, err
	}
	return &etcdClient{etcdTarget: t, client: c}, nil
}

// Clear compacts too, so that no run is slowed by the history of the last.
func (t *etcdTarget) Clear(ctx context.Context) error {
	if t.hedged {
		return nil // a node is down, and the few keys cost nothing
	}
	c, err := t.connect(t.endpoints(0))
	if err != nil {
		return err
	}
	defer c.Close()
	deleted, err := c.Delete(ctx, t.prefix, clientv3.WithPrefix())
	if err == nil && deleted.Deleted > 0 {
		_, err = c.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
	}
	return ignoreCompacted(err)
}
