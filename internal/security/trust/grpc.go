package trust

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/access"
)

const (
	tlsHandshakeByte = 0x16
	// refusedLinger is how long a refused connection stays, for its client to read why. The next one may
	// bring a renewed certificate.
	refusedLinger = 2 * time.Second
	// maxDenials ends a connection, since gRPC keeps a little memory for each call refused at the door.
	maxDenials = 10_000
)

var (
	errPlaintext    = errors.New("the cluster requires TLS: give its CA, and a certificate or a token")
	errNoCredential = errors.New("the cluster requires a certificate from its CA, or a token")
)

// ServerOptions make a gRPC server refuse a call before it reads the request, unless the caller may use
// the method. Handlers find the caller with [access.From].
func (g *Guard) ServerOptions() []grpc.ServerOption {
	if g == nil {
		return nil
	}
	return []grpc.ServerOption{
		grpc.Creds(handshaker{TransportCredentials: credentials.NewTLS(nil), server: g.greet}),
		grpc.InTapHandle(g.screenCall),
	}
}

// visitor is what the handshake of a connection has shown. Only the connection's own goroutine uses it.
type visitor struct {
	socket     *socket
	credential Credential // of its certificate, if it has one
	refusal    error
	dismissed  bool
	denials    int
}

func (*visitor) AuthType() string { return "dfnode" }

// greet lets a client without TLS in too, as far as the health service and a refusal that it can read.
func (g *Guard) greet(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	v := &visitor{socket: &socket{Conn: replayConn{raw, io.MultiReader(bytes.NewReader(first), raw)}}}
	if first[0] != tlsHandshakeByte {
		v.refusal = errPlaintext
		return v.socket, v, nil
	}
	conn, info, err := credentials.NewTLS(g.serverConfig()).ServerHandshake(v.socket)
	if err != nil {
		return nil, nil, err
	}
	if chain := info.(credentials.TLSInfo).State.PeerCertificates; len(chain) > 0 {
		v.credential, v.refusal = v.socket.admit(g, chainProof(chain, x509.ExtKeyUsageClientAuth))
	}
	return conn, v, nil
}

type replayConn struct {
	net.Conn
	reader io.Reader
}

func (c replayConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

func (g *Guard) screenCall(ctx context.Context, info *tap.Info) (context.Context, error) {
	if access.IsOpen(info.FullMethodName) {
		return access.With(ctx, new(access.Principal)), nil
	}
	from, _ := peer.FromContext(ctx)
	v := from.AuthInfo.(*visitor)
	c, err := v.credential, v.refusal
	admitted, end := ctx, context.CancelFunc(func() {})
	if headers := info.Header.Get("authorization"); err == nil && len(headers) > 0 {
		admitted, end, c, err = g.admitCall(ctx, tokenProof(bearer(headers[0])))
	} else if err == nil && c.Principal == nil {
		err = errNoCredential
	}
	if err != nil {
		v.dismiss()
		return nil, g.refuse(from.Addr.String(), err)
	}
	if err := c.MayCall(info.FullMethodName); err != nil {
		end()
		if v.denials++; v.denials >= maxDenials {
			v.dismiss()
		}
		return nil, fault.From(err)
	}
	return access.With(admitted, c.from(from.Addr.String())), nil
}

func (v *visitor) dismiss() {
	if !v.dismissed {
		v.dismissed = true
		time.AfterFunc(refusedLinger, func() { _ = v.socket.Close() })
	}
}

func bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

func (c Credential) from(address string) *access.Principal {
	p := *c.Principal
	source, _ := netip.ParseAddrPort(address)
	p.Source = source.Addr()
	return &p
}
