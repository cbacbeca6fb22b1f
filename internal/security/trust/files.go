// Package trust establishes who is at the other end of a connection. It reads certificates, tokens and
// gossip keys from files, and follows those files as they change. Package access says who may do what.
package trust

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The files of a credential's directory. The first three are those of a Kubernetes TLS secret.
const (
	CAFile      = "ca.crt"
	CertFile    = "tls.crt"
	KeyFile     = "tls.key"
	TokenFile   = "token"
	GossipFile  = "gossip.key"
	RevokedFile = "revoked"
)

const (
	// NodeName is the DNS name that makes a certificate a node's. It stands in for the node's host
	// name, which may change at any restart.
	NodeName = "node.dfnode.internal"
	// GossipKeyBytes selects AES-256.
	GossipKeyBytes = 32

	maxFileBytes = 4 << 20
)

// ReadText reads a small file, in whichever encoding its byte order mark names.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is over the limit of %d bytes", path, maxFileBytes)
	}
	return string(text), err
}

// file is the text of a file, or why there is none.
type file struct {
	path, text string
	err        error
}

func read(path string) file {
	text, err := ReadText(path)
	return file{path, text, err}
}

func (f file) equal(other file) bool {
	return f.text == other.text && (f.err == nil) == (other.err == nil)
}

// ReadCertificates reads a PEM file of one certificate or more.
func ReadCertificates(path string) ([]*x509.Certificate, error) { return read(path).certificates() }

func (f file) certificates() (all []*x509.Certificate, err error) {
	if f.err != nil {
		return nil, f.err
	}
	blocks := 0
	for block, rest := pem.Decode([]byte(f.text)); block != nil; block, rest = pem.Decode(rest) {
		if blocks++; block.Type == "CERTIFICATE" {
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.path, err)
			}
			all = append(all, certificate)
		}
	}
	// The decoder passes over a block that is cut short or damaged.
	if len(all) == 0 || blocks != strings.Count(f.text, "-----BEGIN") {
		return nil, fmt.Errorf("%s does not hold whole certificates in PEM", f.path)
	}
	return all, nil
}

func keyPair(cert, key file) (pair tls.Certificate, chain []*x509.Certificate, err error) {
	chain, err = cert.certificates()
	if err = cmp.Or(err, key.err); err != nil {
		return pair, nil, err
	}
	if pair, err = tls.X509KeyPair([]byte(cert.text), []byte(key.text)); err != nil {
		// The library's message may quote the file.
		return pair, nil, fmt.Errorf("%s does not hold the key of %s, in PEM and without a password", key.path, cert.path)
	}
	return pair, chain, nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// ReadGossipKeys reads keys in base64, of which the first encrypts.
func ReadGossipKeys(path string) ([][]byte, error) { return read(path).gossipKeys() }

func (f file) gossipKeys() (keys [][]byte, err error) {
	for word := range strings.FieldsSeq(f.text) {
		key, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(key) != GossipKeyBytes {
			return nil, fmt.Errorf("key %d of %s is not %d bytes in base64", len(keys)+1, f.path, GossipKeyBytes)
		}
		keys = append(keys, key)
	}
	if f.err == nil && len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", f.path)
	}
	return keys, f.err
}

// ReadRevoked reads names and IDs, one a line. A missing file holds none.
func ReadRevoked(path string) (Revoked, error) { return read(path).revoked() }

// Revoked is a set of names and IDs.
type Revoked map[string]bool

func (f file) revoked() (Revoked, error) {
	if f.err != nil && !errors.Is(f.err, fs.ErrNotExist) {
		return nil, f.err
	}
	revoked := Revoked{}
	for line := range strings.Lines(f.text) {
		if line = strings.TrimSpace(line); line != "" {
			revoked[line] = true
		}
	}
	return revoked, nil
}

// Has reports whether a credential is listed. Tools differ in how they print a serial number.
func (r Revoked) Has(c Credential) bool {
	padded := strings.Repeat("0", len(c.ID)%2) + c.ID
	return r[c.Name] || r[c.ID] || r[padded] || r[strings.ToUpper(padded)]
}

func (f file) token() (string, error) {
	token := bytes.TrimSpace([]byte(f.text))
	if f.err == nil && (bytes.Count(token, []byte(".")) != 2 || bytes.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", fmt.Errorf("%s does not hold a token", f.path)
	}
	return string(token), f.err
}
