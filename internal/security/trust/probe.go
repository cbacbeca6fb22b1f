package trust

import (
	"crypto/tls"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// ProbeConfig returns what a health check needs, which knows a node but shows no credential.
// It is nil without a CA.
func (p Paths) ProbeConfig() (*tls.Config, error) {
	p, err := p.Resolve()
	if err != nil || p.CACert == "" {
		return nil, err
	}
	authorities, err := ReadCertificates(p.CACert)
	if err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	return clientConfig(poolOf(authorities), new(tls.Certificate)), nil
}

// Distrust says why a handshake under [Paths.ProbeConfig] failed, unless the cause was only the network.
func Distrust(err error) error { return distrust(err) }
