//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAReplacedTaskCannotWriteToItsJob(t *testing.T) {
	u := newUser(t)
	j := u.launchedJob("--size=1", "--stop-grace=1m")
	binary := u.prepare().Path
	save := binary + ` kv set checkpoint "$DFNODE_TASK"`
	script := fmt.Sprintf(`trap 'until [ -e "$DIR/late" ]; do sleep 0.05; done; %s; echo "late $?"; exit' TERM; %[1]s; %s`, save, untilReleased)
	old := j.launch("old", script)
	generation := old.up(1)["generation"]
	spare := j.launch("spare", script)
	u.json("job", "evict", j.Name(), "old").ok()
	spare.up(1)
	j.touch("late")
	contains(t, old.exits(5).stdout.String(), "late 5")

	stale := u.with("DFNODE_JOB="+j.Name(), "DFNODE_TASK=spare", fmt.Sprint("DFNODE_GENERATION=", generation))
	for _, line := range []string{
		"kv cas checkpoint spare x", "kv append checkpoint x", "kv add n", "kv delete checkpoint", "kv set checkpoint x --generation=0",
		"sync p --job JOB --parties=1", "job evict JOB spare", "job abort JOB", "job delete JOB --force", "job register-device JOB spare sim",
	} {
		args := strings.Fields(strings.ReplaceAll(line, "JOB", j.Name()))
		equal(t, stale.json(args...).fails(5, "FAILED_PRECONDITION")["reason"], "STALE_GENERATION")
	}
	equal(t, stale.run("kv", "get", "checkpoint").ok(), "spare")
	stale.json("kv", "set", "k", "v", "--job", u.fresh()).ok()
	stale.json("kv", "set", "checkpoint", "forced", "--unfenced").ok()
	stale.json("sync", "p", "--job", j.Name(), "--parties=1", "--unfenced").ok()
	j.succeeds(spare)
}
