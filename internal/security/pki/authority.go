// Package pki keeps a directory with a cluster's CA, and with a subdirectory for each credential that it
// has issued. Package trust reads those.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/trust"
)

const (
	// The subdirectories of the CA that signs, of the one that will, and of the one that did.
	signerDir   = "ca"
	nextDir     = "ca.next"
	previousDir = "ca.previous"
	caKeyFile   = "ca.key"

	day = 24 * time.Hour
	// caLife, certificateLife and tokenLife are the defaults.
	caLife          = 3650 * day
	certificateLife = 730 * day
	tokenLife       = 90 * day
	// clockSkew is how far a certificate is dated back, for hosts whose clocks are behind.
	clockSkew = time.Hour
)

// Dir is the path of such a directory.
type Dir string

// Path returns the directory of the credential of a name.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// authority is a CA with its gossip key.
type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
	gossipKey   []byte
}

// AdminName is the name of a cluster's first client.
const AdminName = "admin"

// FirstRequests describes the credentials that a cluster starts with: an admin's, and its nodes'.
func FirstRequests(nodes, hosts []string, valid time.Duration) []Request {
	requests := []Request{{Name: AdminName, Roles: []string{access.RoleAdmin}, Valid: valid}}
	for _, name := range nodes {
		requests = append(requests, Request{Name: name, Node: true, Hosts: hosts, Valid: valid})
	}
	return requests
}

// Init makes a CA, and issues the first credentials.
func (d Dir) Init(first ...Request) error {
	if d.has(signerDir) || d.has(previousDir) {
		return fault.Exists.Errorf("%s holds a CA already", d)
	}
	for i, r := range first {
		if slices.ContainsFunc(first[:i], func(other Request) bool { return other.Name == r.Name }) {
			return fault.Invalid.Errorf("the name %q is given twice", r.Name)
		}
		if err := d.checkNew(r); err != nil {
			return err
		}
	}
	err := d.createAuthority(signerDir)
	for i := 0; err == nil && i < len(first); i++ {
		err = d.Issue(first[i])
	}
	return err
}

func (d Dir) has(name string) bool {
	_, err := os.Lstat(d.Path(name))
	return err == nil
}

// createAuthority makes its directory whole or not at all.
func (d Dir) createAuthority(name string) error {
	key, keyText, err := newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "dfnode CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(caLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	gossipKey := make([]byte, trust.GossipKeyBytes)
	_, _ = rand.Read(gossipKey) // never fails
	draft := d.Path("." + name + ".new")
	err = writeFiles(draft, []textFile{{trust.CAFile, certificateText(encoded)}, {caKeyFile, keyText}, {trust.GossipFile, gossipText(gossipKey)}})
	if err != nil {
		return err
	}
	return os.Rename(draft, d.Path(name))
}

func (d Dir) readAuthority(name string) (a authority, err error) {
	dir := d.Path(name)
	certificates, err := trust.ReadCertificates(filepath.Join(dir, trust.CAFile))
	if errors.Is(err, fs.ErrNotExist) {
		return a, fault.NotFound.Errorf("%s holds no CA; 'dfnode certs init' makes one", d)
	} else if err != nil {
		return a, err
	}
	gossipKeys, err := trust.ReadGossipKeys(filepath.Join(dir, trust.GossipFile))
	if err != nil {
		return a, err
	}
	keyText, err := trust.ReadText(filepath.Join(dir, caKeyFile))
	if err != nil {
		return a, err
	}
	if block, _ := pem.Decode([]byte(keyText)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(*ecdsa.PrivateKey); ok && key.PublicKey.Equal(certificates[0].PublicKey) {
			return authority{certificates[0], key, gossipKeys[0]}, nil
		}
	}
	return a, fmt.Errorf("%s does not hold the key of the CA beside it", filepath.Join(dir, caKeyFile))
}

// authorities returns those that are trusted. The first one signs.
func (d Dir) authorities() (all []authority, err error) {
	for _, name := range []string{signerDir, nextDir, previousDir} {
		if name == signerDir || d.has(name) {
			a, err := d.readAuthority(name)
			if err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	return all, nil
}

// commonFiles are those that every credential's directory holds.
func commonFiles(authorities []authority) []textFile {
	var certificates, gossipKeys strings.Builder
	for _, a := range authorities {
		certificates.WriteString(certificateText(a.certificate.Raw))
		gossipKeys.WriteString(gossipText(a.gossipKey))
	}
	return []textFile{{trust.CAFile, certificates.String()}, {trust.GossipFile, gossipKeys.String()}}
}

func newKey() (key *ecdsa.PrivateKey, text string, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	return key, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})), err
}

func certificateText(encoded []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))
}

func gossipText(key []byte) string { return base64.StdEncoding.EncodeToString(key) + "\n" }

type textFile struct{ name, text string }

// writeFiles replaces each file in one step. Only the owner may read a new one.
func writeFiles(dir string, files []textFile) error {
	err := os.MkdirAll(dir, 0o700)
	for i := 0; err == nil && i < len(files); i++ {
		err = maybe.WriteFile(filepath.Join(dir, files[i].name), []byte(files[i].text), 0o600)
	}
	return err
}
