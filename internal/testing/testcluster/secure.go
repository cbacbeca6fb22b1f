package testcluster

import (
	"path/filepath"
	"testing"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/security/pki"
)

// StartSecure is Start with TLS. [Cluster.Client] is then an admin.
func StartSecure(t testing.TB, nodes int, tweaks ...func(*cluster.Config)) *Cluster {
	t.Helper()
	dir := pki.Dir(filepath.Join(t.TempDir(), "pki"))
	if err := dir.Init(pki.FirstRequests([]string{"node"}, nil, 0)...); err != nil {
		t.Fatal(err)
	}
	return start(t, &Cluster{PKI: dir, admin: client.Credentials{Dir: dir.Path(pki.AdminName)}}, nodes,
		append(tweaks, func(config *cluster.Config) { config.TLSDir = dir.Path("node") }))
}

// Issue returns a new credential of a cluster with TLS.
func (c *Cluster) Issue(t testing.TB, request pki.Request) client.Credentials {
	t.Helper()
	if err := c.PKI.Issue(request); err != nil {
		t.Fatal(err)
	}
	return client.Credentials{Dir: c.PKI.Path(request.Name)}
}
