package pki

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/trust"
)

const maxRoles = 64

var (
	// A name must do as that of a directory, and as the common name of a certificate.
	namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)
	hostPattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)
)

// Request describes a credential.
type Request struct {
	Name string
	// A node has Hosts, for browsers to check. A client has Roles, in a certificate or in a Token.
	Node  bool
	Hosts []string
	Roles []string
	Token bool
	// Valid is how long it lasts; zero is the default.
	Valid time.Duration
}

func (d Dir) checkNew(r Request) error {
	switch {
	case !namePattern.MatchString(r.Name):
		return fault.Invalid.Errorf("the name %.80q must be 1 to 64 letters, digits, '.', '_', '@' or '-', and start with a letter or digit", r.Name)
	case isAuthority(r.Name):
		return fault.Invalid.Errorf("the name %q is the CA's", r.Name)
	case d.has(r.Name):
		return fault.Exists.Errorf("%s exists; renew it, or delete it to issue another", d.Path(r.Name))
	case r.Node && (r.Token || len(r.Roles) > 0):
		return fault.Invalid.Errorf("a node has a certificate, and no other role")
	case !r.Node && len(r.Hosts) > 0:
		return fault.Invalid.Errorf("only a node has hosts")
	case !r.Node && (len(r.Roles) == 0 || len(r.Roles) > maxRoles):
		return fault.Invalid.Errorf("a client needs 1 to %d roles, not %d", maxRoles, len(r.Roles))
	}
	for _, role := range r.Roles {
		prefix := strings.TrimPrefix(strings.TrimPrefix(role, access.RoleWrite), access.RoleRead)
		if len(prefix) > wire.MaxNameBytes || !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, unicode.IsControl) {
			return fault.Invalid.Errorf("no name starts with %.300q", prefix)
		}
	}
	for _, host := range r.Hosts {
		if net.ParseIP(host) == nil && !hostPattern.MatchString(host) {
			return fault.Invalid.Errorf("%.300q is neither a host name nor an IP address", host)
		}
	}
	return nil
}

func isAuthority(name string) bool {
	return slices.Contains([]string{signerDir, nextDir, previousDir}, strings.ToLower(name))
}

// Issue makes the directory of a new credential.
func (d Dir) Issue(r Request) error {
	if err := d.checkNew(r); err != nil {
		return err
	}
	return d.write(r)
}

func (d Dir) write(r Request) error {
	authorities, err := d.authorities()
	if err != nil {
		return err
	}
	revoked, err := d.revoked()
	if err != nil {
		return err
	}
	if revoked[r.Name] {
		return fault.Precondition.Errorf("the name %q is revoked; choose another", r.Name)
	}
	own, err := authorities[0].sign(r)
	if err != nil {
		return err
	}
	if r.Node {
		own = append(own, revokedFile(revoked))
	}
	return writeFiles(d.Path(r.Name), append(commonFiles(authorities), own...))
}

func (a authority) sign(r Request) ([]textFile, error) {
	life := certificateLife
	if r.Token {
		life = tokenLife
	}
	expires := time.Now().Add(min(cmp.Or(r.Valid, life), time.Until(a.certificate.NotAfter)))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.Name}, NotBefore: time.Now().Add(-clockSkew), NotAfter: expires,
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if r.Node {
		makeNode(template, r.Hosts)
		return a.signCertificate(template)
	}
	principal, err := access.New(r.Name, r.Roles)
	if err != nil {
		return nil, fault.Invalid.Errorf("%v", err)
	}
	if template.Subject.Organization = principal.Roles(); !r.Token {
		return a.signCertificate(template)
	}
	id := make([]byte, 20)
	_, _ = rand.Read(id) // never fails
	token, err := trust.SignToken(trust.Credential{Principal: principal, ID: hex.EncodeToString(id), Expires: expires}, a.key)
	return []textFile{{trust.TokenFile, token + "\n"}}, err
}

func makeNode(template *x509.Certificate, hosts []string) {
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	hosts = append([]string{trust.NodeName, "localhost", "127.0.0.1", "::1"}, hosts...)
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
}

func (a authority) signCertificate(template *x509.Certificate) ([]textFile, error) {
	key, keyText, err := newKey()
	if err != nil {
		return nil, err
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	return []textFile{{trust.KeyFile, keyText}, {trust.CertFile, certificateText(encoded)}}, err
}
