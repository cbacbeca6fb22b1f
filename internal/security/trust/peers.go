package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// serverConfig takes any certificate whose key the client holds, and leaves the rest to the caller. A
// refusal within the handshake would reach most clients as a broken connection, with no cause.
func (g *Guard) serverConfig(protocols ...string) *tls.Config {
	m := g.material()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{m.pair}, NextProtos: protocols,
		ClientAuth: tls.RequestClientCert, ClientCAs: m.roots, SessionTicketsDisabled: true,
	}
}

func clientConfig(roots *x509.CertPool, pair *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: roots, ServerName: NodeName,
		// Even one from another CA is sent, so that the node can say so.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil },
	}
}

// socket is the connection under TLS. The guard closes it when the other end's certificate ceases to be good.
type socket struct {
	net.Conn

	mu      sync.Mutex
	closed  bool
	release func()
}

func (s *socket) admit(g *Guard, proof proof) (Credential, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return Credential{}, net.ErrClosed
	}
	c, release, err := g.admit(proof, func() { _ = s.Close() })
	s.release = release
	return c, err
}

func (s *socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.release != nil {
		s.release()
	}
	return s.Conn.Close()
}

// nodesOnly makes a handshake fail unless the other end is a node.
func (g *Guard) nodesOnly(config *tls.Config, s *socket, usage x509.ExtKeyUsage) *tls.Config {
	config.VerifyConnection = func(state tls.ConnectionState) error {
		c, err := s.admit(g, chainProof(state.PeerCertificates, usage))
		if err == nil && !c.IsNode() {
			err = fmt.Errorf("the certificate of %q is not a node's", c.Name)
		}
		if err != nil {
			return g.refuse(s.RemoteAddr().String(), err)
		}
		return nil
	}
	return config
}

func (g *Guard) peerConfig(s *socket) *tls.Config {
	m := g.material()
	return g.nodesOnly(clientConfig(m.roots, &m.pair), s, x509.ExtKeyUsageServerAuth)
}

// abruptConn closes without TLS's closing alert, which would wait five seconds for a frozen peer.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }

// SecureNodeConn takes over a new connection to another node's Raft port.
func (g *Guard) SecureNodeConn(ctx context.Context, raw net.Conn) (net.Conn, error) {
	if g == nil {
		return raw, nil
	}
	s := &socket{Conn: raw}
	conn := tls.Client(s, g.peerConfig(s))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return abruptConn{conn}, nil
}

// NodeListener returns a listener whose connections fail, at their first use, unless they are from a node.
func (g *Guard) NodeListener(plain net.Listener) net.Listener {
	if g == nil {
		return plain
	}
	return nodeListener{plain, g}
}

type nodeListener struct {
	net.Listener
	guard *Guard
}

func (l nodeListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw}
	return abruptConn{tls.Server(s, l.guard.nodesOnly(l.guard.serverConfig(), s, x509.ExtKeyUsageClientAuth))}, nil
}

// DialOptions make a gRPC connection one between nodes.
func (g *Guard) DialOptions() []grpc.DialOption {
	if g == nil {
		return nil
	}
	return []grpc.DialOption{grpc.WithTransportCredentials(handshaker{
		TransportCredentials: credentials.NewTLS(nil),
		client: func(ctx context.Context, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
			s := &socket{Conn: raw}
			conn, info, err := credentials.NewTLS(g.peerConfig(s)).ClientHandshake(ctx, NodeName, s)
			if cause := distrust(err); cause != nil {
				_ = g.refuse(raw.RemoteAddr().String(), cause) // discovery expects failures, and logs none
			}
			return conn, info, err
		},
	})}
}

// handshaker is gRPC's TLS, set up anew for each connection.
type handshaker struct {
	credentials.TransportCredentials
	client func(context.Context, net.Conn) (net.Conn, credentials.AuthInfo, error)
	server func(net.Conn) (net.Conn, credentials.AuthInfo, error)
}

func (h handshaker) ClientHandshake(ctx context.Context, _ string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return h.client(ctx, raw)
}

func (h handshaker) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return h.server(raw)
}

func (h handshaker) Clone() credentials.TransportCredentials { return h }
