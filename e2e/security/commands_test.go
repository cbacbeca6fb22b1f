//go:build unix

package security

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func TestClientCommands(t *testing.T) {
	t.Parallel()
	cluster := testcluster.StartSecure(t, 1)
	nobody := shell{t, []string{"DFNODE_PKI=" + string(cluster.PKI), "DFNODE_ENDPOINTS=" + cluster.Endpoints()[0]}}
	nobody.run(0, "token", "certs", "issue", "team", "--write", "team/", "--token")
	team, admin := cluster.PKI.Path("team"), cluster.PKI.Path("admin")
	sh := nobody.with("DFNODE_CACERT="+team+"/ca.crt", "DFNODE_TOKEN_FILE="+team+"/token")

	// None of these has a timeout.
	nobody.run(8, "requires TLS", "sync", "team/s", "--parties", "2", "--as", "a")
	nobody.run(8, `"code":"UNAUTHENTICATED"`, "--json", "run", "--job", "team/j", "--size", "1", "--", "true")
	nobody.run(8, "requires TLS", "gateway", "--job", "team/j", "--tcpstore", "127.0.0.1:0")
	sh.run(9, `may not write "j"`, "run", "--job", "j", "--size", "1", "--", "true")
	sh.run(9, `"j"`, "gateway", "--job", "j", "--tcpstore", "127.0.0.1:0")
	nobody.run(2, "CA certificate too", "status", "--token-file", team+"/token")
	sh.run(2, "does not hold a token", "status", "--token-file", admin+"/tls.key")

	sh.run(9, "only admins", "limits", "set", "--waits", "100000")
	sh.run(0, "", "limits", "set", "--waits", "100000", "--tls-dir", admin)
	sh.run(0, "", "limits", "set", "--waits", "100000", "--cert", admin+"/tls.crt", "--key", admin+"/tls.key")

	script := `env; "$0" barrier create team/b --component int32`
	output := nobody.run(0, "Barrier team/b", "run", "--tls-dir", team, "--job", "team/j", "--size", "1", "--", "sh", "-c", script, must(scratch.Binary()))
	holdsNoSecret(t, "the command's environment", output, string(cluster.PKI))
	sh.run(0, "Barrier team/b", "run", "--standalone", "--", "sh", "-c", script, must(scratch.Binary()))
}

func TestCertsCommands(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "pki")
	sh := shell{t, []string{"DFNODE_PKI=" + dir}}
	certs := func(exit int, phrase, args string) string {
		t.Helper()
		return sh.run(exit, phrase, append([]string{"certs"}, strings.Fields(args)...)...)
	}
	certs(1, "holds no CA", "issue a --admin")
	certs(2, "given twice", "init --nodes n1,n1")
	certs(2, "neither a host name", "init --host a/b")
	certs(0, "n2", "init --nodes n1,n2 --host dfnode.example.com")
	certs(1, "holds a CA already", "init")
	certs(2, "must be 1 to 64", "issue ../a --admin")
	certs(2, "is the CA's", "issue ca --admin")
	certs(2, "would not limit it", "issue a --admin --read a/")
	certs(2, "no other role", "issue a --node --token")
	certs(1, "exists", "issue admin --read a/")
	certs(0, `"roles":["dfnode:write:a/","dfnode:read:b,c"]`, "issue a --write a/ --read b,c --json")
	certs(0, `"replaces"`, "renew a --json")
	certs(1, "--force", "revoke b")
	certs(0, "n1, n2", "revoke a")
	certs(1, "is revoked", "renew a")
	certs(1, "first step is 'trust'", "rotate finish")
	certs(0, "switch", "rotate trust")
	certs(1, "is 'switch'", "rotate finish")
	certs(0, "finish", "rotate switch")
	certs(1, "is 'finish'", "rotate trust")
	holdsNoSecret(t, "the list", certs(0, "revoked", "list"), dir)
	if keys := must(os.ReadFile(dir + "/a/gossip.key")); strings.Count(string(keys), "\n") != 1 {
		t.Error("a revoked credential was given the new gossip key")
	}
	for _, path := range must(filepath.Glob(dir + "/*/*")) {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
	sh.run(2, "not a node's certificate", "serve", "--id", "n1", "--data", t.TempDir(), "--tls-dir", dir+"/admin")
}
