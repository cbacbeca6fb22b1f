package pki

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
)

var idPattern = regexp.MustCompile(`^[0-9A-Fa-f]{30,40}$`)

// Issued is a credential in the directory.
type Issued struct {
	// Request would make another like it.
	Request
	ID      string
	Expires time.Time
	Revoked bool
}

// List returns the credentials, by name.
func (d Dir) List() (all []Issued, err error) {
	if _, err := d.authorities(); err != nil {
		return nil, err
	}
	revoked, err := d.revoked()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if d.has(filepath.Join(name, trust.CertFile)) || d.has(filepath.Join(name, trust.TokenFile)) {
			issued, err := d.describe(name, revoked)
			if err != nil {
				return nil, fmt.Errorf("the credential %q: %w", name, err)
			}
			if issued.Name == name { // otherwise it is somebody's copy, and is left alone
				all = append(all, issued)
			}
		}
	}
	return all, nil
}

func (d Dir) describe(name string, revoked trust.Revoked) (Issued, error) {
	r := Request{Token: d.has(filepath.Join(name, trust.TokenFile))}
	var c trust.Credential
	var err error
	if r.Token {
		c, err = trust.DescribeToken(filepath.Join(d.Path(name), trust.TokenFile))
	} else {
		c, r.Hosts, err = describeCertificate(filepath.Join(d.Path(name), trust.CertFile))
	}
	if err != nil {
		return Issued{}, err
	}
	if r.Name, r.Node = c.Name, c.IsNode(); !r.Node {
		r.Roles = c.Roles()
	}
	return Issued{r, c.ID, c.Expires, revoked.Has(c)}, nil
}

func describeCertificate(path string) (c trust.Credential, hosts []string, err error) {
	chain, err := trust.ReadCertificates(path)
	if err != nil {
		return c, nil, err
	}
	hosts = chain[0].DNSNames
	for _, ip := range chain[0].IPAddresses {
		hosts = append(hosts, ip.String())
	}
	c, err = trust.DescribeCertificate(chain[0])
	return c, hosts, err
}

// Renew issues credentials anew, with new keys and the same rights. Without names it renews all that
// are not revoked. A validity of zero is the default.
func (d Dir) Renew(valid time.Duration, names ...string) (replaced []Issued, err error) {
	all, err := d.List()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(i Issued) bool { return i.Name == name }) {
			return nil, fault.NotFound.Errorf("%s holds no credential named %.80q", d, name)
		}
	}
	for _, issued := range all {
		if slices.Contains(names, issued.Name) || len(names) == 0 && !issued.Revoked {
			issued.Valid = valid
			if err := d.write(issued.Request); err != nil {
				return replaced, err
			}
			replaced = append(replaced, issued)
		}
	}
	return replaced, nil
}

// The list of revocations outlives any one CA, so it lies at the top.
func (d Dir) revokedPath() string { return d.Path("." + trust.RevokedFile) }

func (d Dir) revoked() (trust.Revoked, error) { return trust.ReadRevoked(d.revokedPath()) }

func revokedFile(revoked trust.Revoked) textFile {
	return textFile{trust.RevokedFile, strings.Join(append(slices.Sorted(maps.Keys(revoked)), ""), "\n")}
}

// Revoke lists names or IDs as revoked, and returns the nodes into whose directories it wrote the list.
// It takes a name that the directory lacks only by force, lest a mistyped one pass for a revocation.
func (d Dir) Revoke(force bool, namesOrIDs ...string) (nodes []string, err error) {
	all, err := d.List()
	revoked, listErr := d.revoked()
	if err := cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	for _, word := range namesOrIDs {
		listed := revoked[word] || slices.ContainsFunc(all, func(i Issued) bool { return i.Name == word })
		switch {
		case !namePattern.MatchString(word):
			return nil, fault.Invalid.Errorf("%.80q is neither a name nor an ID", word)
		case !listed && !force && !idPattern.MatchString(word):
			return nil, fault.NotFound.Errorf("%s holds no credential named %q; --force revokes the name all the same", d, word)
		}
		revoked[word] = true
	}
	file := revokedFile(revoked)
	err = writeFiles(string(d), []textFile{{filepath.Base(d.revokedPath()), file.text}})
	for _, issued := range all {
		if issued.Node && err == nil {
			nodes, err = append(nodes, issued.Name), writeFiles(d.Path(issued.Name), []textFile{file})
		}
	}
	return nodes, err
}
