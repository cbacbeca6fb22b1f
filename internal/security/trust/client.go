package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Paths names a client's files; see client.Credentials. The zero value is a client without TLS.
type Paths struct {
	Dir, CACert, Cert, Key, TokenFile, GossipKeyFile string
}

// Variables returns each path under the name of its environment variable.
func (p *Paths) Variables() map[string]*string {
	return map[string]*string{
		"DFNODE_TLS_DIR": &p.Dir, "DFNODE_CACERT": &p.CACert, "DFNODE_CERT": &p.Cert, "DFNODE_KEY": &p.Key,
		"DFNODE_TOKEN_FILE": &p.TokenFile, "DFNODE_GOSSIP_KEY_FILE": &p.GossipKeyFile,
	}
}

// Resolve returns the files that are to be used, by absolute paths and with no Dir.
func (p Paths) Resolve() (Paths, error) {
	for _, path := range p.Variables() {
		if absolute, err := filepath.Abs(*path); *path != "" && err == nil {
			*path = absolute
		}
	}
	if p.Dir != "" {
		if _, err := os.ReadDir(p.Dir); err != nil {
			return Paths{}, fault.Invalid.Errorf("the TLS directory: %v", err)
		}
		p.fill(&p.CACert, CAFile)
		p.fill(&p.GossipKeyFile, GossipFile)
		if p.Cert+p.Key+p.TokenFile == "" {
			p.fill(&p.Cert, CertFile)
			p.fill(&p.Key, KeyFile)
			p.fill(&p.TokenFile, TokenFile)
		}
	}
	switch {
	case p.CACert == "" && p.Dir != "":
		return Paths{}, fault.Invalid.Errorf("the TLS directory %s holds no %s", p.Dir, CAFile)
	case p.CACert == "" && p != Paths{}:
		return Paths{}, fault.Invalid.Errorf("credentials need the cluster's CA certificate too, to tell its nodes from impostors")
	case (p.Cert == "") != (p.Key == ""):
		return Paths{}, fault.Invalid.Errorf("a certificate and its key go together, but there is only %s", p.Cert+p.Key)
	}
	p.Dir = ""
	return p, nil
}

func (p *Paths) fill(path *string, name string) {
	if _, err := os.Stat(filepath.Join(p.Dir, name)); *path == "" && !errors.Is(err, os.ErrNotExist) {
		*path = filepath.Join(p.Dir, name)
	}
}

// DialOptions reads resolved paths, and returns the options of a client that reads them again for each
// connection, and its token for each gRPC call.
func (p Paths) DialOptions() ([]grpc.DialOption, error) {
	if p.CACert == "" {
		return nil, nil
	}
	config, err := p.followTLS()
	if err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(handshaker{
		TransportCredentials: credentials.NewTLS(nil),
		client: func(ctx context.Context, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
			conn, info, err := credentials.NewTLS(config.fresh()).ClientHandshake(ctx, NodeName, raw)
			if cause := distrust(err); cause != nil {
				err = fmt.Errorf("%s%w", distrustMark, cause)
			}
			return conn, info, err
		},
	})}
	if p.TokenFile != "" {
		token, err := newReloader(func(files []file) (string, error) { return files[0].token() }, p.TokenFile)
		if err != nil {
			return nil, fault.Invalid.Errorf("%v", err)
		}
		options = append(options, grpc.WithPerRPCCredentials(tokenSource{token}))
	}
	return options, nil
}

// TLSConfig returns the settings of a client that is not gRPC's, or nil for one without TLS.
func (p Paths) TLSConfig() (*tls.Config, error) {
	p, err := p.Resolve()
	if err != nil || p.CACert == "" {
		return nil, err
	}
	config, err := p.followTLS()
	if err != nil {
		return nil, err
	}
	return *config.current.Load(), nil
}

func (p Paths) followTLS() (*reloader[*tls.Config], error) {
	if p.Cert == "" {
		return newReloader(parseClientFiles, p.CACert)
	}
	return newReloader(parseClientFiles, p.CACert, p.Cert, p.Key)
}

func parseClientFiles(files []file) (*tls.Config, error) {
	authorities, err := files[0].certificates()
	var pair tls.Certificate
	if err == nil && len(files) > 1 {
		pair, _, err = keyPair(files[1], files[2])
	}
	return clientConfig(poolOf(authorities), &pair), err
}

type tokenSource struct{ file *reloader[string] }

func (s tokenSource) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + s.file.fresh()}, nil
}

func (tokenSource) RequireTransportSecurity() bool { return true }

// distrustMark is how Refusal finds a failed handshake, which gRPC hands on only as text.
const distrustMark = "distrusted: "

// distrust says why a handshake failed, unless the cause was only the network.
func distrust(err error) error {
	var invalid *tls.CertificateVerificationError
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("the node does not use TLS")
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return errors.New("the node's certificate is not from a trusted CA")
	case errors.As(err, new(x509.HostnameError)):
		return errors.New("the certificate there is not a node's")
	case errors.As(err, &invalid):
		return fmt.Errorf("the node's certificate is not valid: %w", invalid.Err)
	}
	return nil
}

// Refusal returns the failure of a gRPC call as UNAUTHENTICATED, if either end refused the other's
// credentials, and otherwise unchanged.
func Refusal(err error) error {
	if err == nil {
		return nil
	}
	if message := fault.From(err).Message; strings.HasPrefix(message, "connection error") {
		if _, cause, found := strings.Cut(message, distrustMark); found {
			return fault.Unauthenticated.Errorf("%s", strings.TrimSuffix(cause, `"`))
		}
	}
	return err
}
