package trust

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dfnode/dfnode/internal/security/access"
)

const (
	audience      = "dfnode"
	maxTokenBytes = 64 << 10
)

// Credential is what a certificate or a token says of its holder.
type Credential struct {
	*access.Principal
	// ID tells it from others of the same name.
	ID      string
	Expires time.Time
}

// DescribeCertificate reads a certificate, without verifying it.
func DescribeCertificate(leaf *x509.Certificate) (c Credential, err error) {
	c = Credential{ID: leaf.SerialNumber.Text(16), Expires: leaf.NotAfter}
	if slices.Contains(leaf.DNSNames, NodeName) {
		c.Principal = access.Node(cmp.Or(leaf.Subject.CommonName, NodeName))
	} else {
		c.Principal, err = access.New(leaf.Subject.CommonName, leaf.Subject.Organization)
	}
	return c, err
}

type claims struct {
	jwt.RegisteredClaims
	Roles []string `json:"roles"`
}

func (c *claims) credential() (Credential, error) {
	if c.ExpiresAt == nil {
		return Credential{}, errors.New("the token has no end")
	}
	p, err := access.New(c.Subject, c.Roles)
	return Credential{p, c.ID, c.ExpiresAt.Time}, err
}

// SignToken returns a client's credential as a token, signed with the P-256 key of a CA.
func SignToken(c Credential, key crypto.Signer) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodES256, claims{
		jwt.RegisteredClaims{Audience: []string{audience}, Subject: c.Name, ID: c.ID, ExpiresAt: jwt.NewNumericDate(c.Expires)},
		c.Roles(),
	}).SignedString(key)
}

// DescribeToken reads a file that holds a token, without verifying it.
func DescribeToken(path string) (Credential, error) {
	token, err := read(path).token()
	if err != nil {
		return Credential{}, err
	}
	var c claims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &c); err != nil {
		return Credential{}, fmt.Errorf("%s does not hold a token", path)
	}
	return c.credential()
}

// material is the content of a node's directory.
type material struct {
	authorities []*x509.Certificate
	roots       *x509.CertPool
	pair        tls.Certificate
	own         Credential
	gossipKeys  [][]byte
	revoked     Revoked
}

var materialFiles = []string{CAFile, CertFile, KeyFile, GossipFile, RevokedFile}

func parseMaterial(files []file) (m material, err error) {
	if m.authorities, err = files[0].certificates(); err != nil {
		return m, err
	}
	m.roots = poolOf(m.authorities)
	var chain []*x509.Certificate
	if m.pair, chain, err = keyPair(files[1], files[2]); err != nil {
		return m, err
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if !slices.Contains(chain[0].DNSNames, NodeName) {
			return m, fmt.Errorf("%s is not a node's certificate: it lacks the DNS name %s", files[1].path, NodeName)
		}
		if m.own, err = m.verifyChain(chain, usage); err != nil {
			return m, fmt.Errorf("%s: %w", files[1].path, err)
		}
	}
	if m.gossipKeys, err = files[3].gossipKeys(); err != nil {
		return m, err
	}
	m.revoked, err = files[4].revoked()
	return m, err
}

// proof checks a credential that was presented, at first and whenever the answer may have changed.
type proof func(*material) (Credential, error)

func chainProof(chain []*x509.Certificate, usage x509.ExtKeyUsage) proof {
	return func(m *material) (Credential, error) { return m.verifyChain(chain, usage) }
}

func tokenProof(token string) proof {
	return func(m *material) (Credential, error) { return m.verifyToken(token) }
}

func (m *material) verifyChain(chain []*x509.Certificate, usage x509.ExtKeyUsage) (Credential, error) {
	if len(chain) == 0 {
		return Credential{}, errors.New("there is no certificate")
	}
	leaf := chain[0]
	paths, err := leaf.Verify(x509.VerifyOptions{Roots: m.roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}})
	switch name := leaf.Subject.CommonName; {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return Credential{}, fmt.Errorf("the certificate of %.80q is not from a CA that the node trusts", name)
	case time.Now().After(leaf.NotAfter):
		return Credential{}, fmt.Errorf("the certificate of %.80q expired at %s", name, leaf.NotAfter.UTC().Format(time.RFC3339))
	case err != nil:
		return Credential{}, fmt.Errorf("the certificate of %.80q is not valid: %w", name, err)
	}
	c, err := DescribeCertificate(leaf)
	c.Expires = slices.MinFunc(paths[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	return m.unlessRevoked(c, err)
}

// verifyToken words its own errors, since the library's may quote the token.
func (m *material) verifyToken(token string) (Credential, error) {
	if len(token) > maxTokenBytes {
		return Credential{}, fmt.Errorf("the token is over the limit of %d bytes", maxTokenBytes)
	}
	var keys jwt.VerificationKeySet
	for _, authority := range m.authorities {
		if time.Now().Before(authority.NotAfter) {
			keys.Keys = append(keys.Keys, authority.PublicKey)
		}
	}
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{"ES256", "ES384", "RS256", "PS256", "EdDSA"}), jwt.WithAudience(audience), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return Credential{}, errors.New("the token is malformed")
	case errors.Is(err, jwt.ErrTokenExpired):
		return Credential{}, fmt.Errorf("the token of %.80q expired at %s", c.Subject, c.ExpiresAt.UTC().Format(time.RFC3339))
	case errors.Is(err, jwt.ErrTokenInvalidClaims):
		return Credential{}, fmt.Errorf("the token of %.80q is not for the audience %q, has no end, or is not valid yet", c.Subject, audience)
	case err != nil:
		return Credential{}, errors.New("the token is not signed by a CA that the node trusts")
	}
	return m.unlessRevoked(c.credential())
}

func (m *material) unlessRevoked(c Credential, err error) (Credential, error) {
	if err == nil && m.revoked.Has(c) {
		err = fmt.Errorf("the credential of %q, with ID %.80q, is revoked", c.Name, c.ID)
	}
	if err != nil {
		return Credential{}, err
	}
	return c, nil
}
