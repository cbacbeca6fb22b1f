//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// soleUser returns the only user of a node, for a test that changes the limits.
func soleUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	return user{t: t}.at(scratch.ForTest(t, 1).Endpoints()...)
}

// fillState inserts incomplete keys until the cluster takes no more.
func (u user) fillState() {
	name, next := u.create(strings.Fields(strings.Repeat("--component=int32 ", 32))...), 0
	for _, size := range []int{500, 20, 1} {
		for refused := false; !refused; {
			keys := make([]string, size)
			for i := range keys {
				keys[i], next = fmt.Sprint(next), next+1
			}
			if insert := u.insert(name, 0, keys...); insert.exitCode() != 0 {
				insert.fails(1, "RESOURCE_EXHAUSTED", "max_state_bytes")
				refused = true
			}
		}
	}
}

func TestAFullClusterServesItsJobAndRestoresItsOwnBackup(t *testing.T) {
	u := soleUser(t)
	u.run("limits", "set", "--state-bytes=4MiB").ok()
	j := u.launchedJob("--size=2", "--max-restarts=0")
	binary := u.prepare().Path
	script := fmt.Sprintf(`until [ -e "$DIR/full" ]; do sleep 0.05; done; %s sync step && %[1]s kv set checkpoint here || exit 1; %s`, binary, untilReleased)
	a, b := j.launch("a", script), j.launch("b", script)
	u.fillState()
	j.touch("full")
	a.up(1)
	b.up(1)
	backup := filepath.Join(t.TempDir(), "backup")
	u.run("snapshot", "save", backup).ok()
	j.succeeds(a, b)
	u.run("snapshot", "restore", backup, "--force").ok()
	equal(t, u.run("kv", "get", "--job", j.Name(), "checkpoint").ok(), "here")
}

func TestALauncherWaitsForRoomAndSpendsNoRestart(t *testing.T) {
	u := soleUser(t)
	j := u.launchedJob("--size=2", "--max-restarts=0")
	a := j.launch("a", untilReleased)
	u.feeding(strings.Repeat("x", 2<<20)).run("kv", "set", "--job", j.Name(), "large").ok()
	b, spare := j.launch("b", untilReleased), j.launch("spare", untilReleased)
	a.up(1)
	u.run("limits", "set", "--state-bytes=1KiB").ok()
	u.run("job", "evict", j.Name(), "b").ok()
	b.exits(5)
	a.stderr.await(t, "waiting for room in the cluster")
	u.run("limits", "set", "--state-bytes=1GiB").ok()
	equal(t, spare.up(1)["restarts"], 0)
	j.succeeds(a, spare)
}
