package client

import (
	"os"

	"github.com/dfnode/dfnode/internal/security/trust"
)

// Credentials names the files with which a client reaches a cluster that uses TLS. They are read again
// whenever it connects, so they may be replaced while it runs. The zero value is a client without TLS.
type Credentials struct {
	// Dir is a directory as 'dfnode certs' writes it, and supplies the fields that are empty from its
	// ca.crt, tls.crt, tls.key, token and gossip.key. If Cert or TokenFile is set, Dir supplies neither.
	Dir string
	// CACert holds the CAs that the nodes' certificates are from.
	CACert string
	// The client proves who it is with Cert and Key, or with the token in TokenFile.
	Cert, Key, TokenFile string
	// GossipKeyFile lets the client's tasks gossip. Without it they send heartbeats.
	GossipKeyFile string
}

// CredentialsFromEnv returns what the command line takes from DFNODE_TLS_DIR, DFNODE_CACERT, DFNODE_CERT,
// DFNODE_KEY, DFNODE_TOKEN_FILE and DFNODE_GOSSIP_KEY_FILE. 'dfnode run' sets them for its command.
func CredentialsFromEnv() Credentials {
	var paths trust.Paths
	for variable, path := range paths.Variables() {
		*path = os.Getenv(variable)
	}
	return Credentials(paths)
}

// WithCredentials connects with TLS, unless the credentials are empty. [New] fails if it cannot read them.
func WithCredentials(credentials Credentials) Option {
	return func(s *settings) { s.credentials = credentials }
}

// Credentials returns the files that the client uses, by absolute paths and without a Dir.
func (c *Client) Credentials() Credentials { return c.credentials }
