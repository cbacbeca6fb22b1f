//go:build deploy

package test

import (
	"fmt"
	"path/filepath"
	"testing"
)

// slurmJoin has each of four ranks supply one component, with the credentials that the launcher passes on.
const slurmJoin = `set -e
[ "$RANK" != 0 ] || dfnode barrier create pairs --component=int32 --component=int32 --component=int32 --component=int32
dfnode sync created --parties "$WORLD_SIZE" --as "$RANK"
echo "{\"key\":\"a\",\"value\":1$RANK}" | dfnode barrier insert pairs --component "$RANK"
[ "$RANK" != 0 ] || dfnode barrier take pairs -n 1 --json`

// sbatch runs the script on the first of some hosts, and checks that it leaves no key or data behind.
func sbatch(t *testing.T, hosts, status int, args ...string) string {
	t.Helper()
	n, home, tmp := newNetwork(t), t.TempDir(), t.TempDir()
	c := systemContainer("0:0", append([]string{"env", "--chdir=/home", "/release/deploy/slurm/train.sbatch"}, args...)...)
	c.env = []string{"PATH=/slurm:/release:/usr/bin:/bin", "SLURM_JOB_ID=41", fmt.Sprintf("SLURM_JOB_NODELIST=gpu[1-%d]", hosts)}
	c.mount(theRelease(t), "/release", true)
	c.mount(absolute(t, "testdata/slurm"), "/slurm", true)
	c.mount(home, "/home", false)
	c.mount(tmp, "/tmp", false)
	var all []host
	for i := range hosts {
		all = append(all, n.plug(fmt.Sprint("gpu", i+1)))
		c.mount("/run/netns/"+all[i].namespace, "/netns/"+all[i].name, false)
	}
	printed := all[0].start(c).exits(status, patience)
	if left := run(t, "find", home, tmp, "-mindepth", "1", "-not", "-name", "dfnode-41-gpu?.log"); left != "" {
		t.Errorf("the script left behind:\n%s", left)
	}
	if logs, _ := filepath.Glob(home + "/*.log"); len(logs) != map[bool]int{true: 3, false: 1}[hosts >= 3] {
		t.Errorf("the nodes' logs are %v", logs)
	}
	return printed
}

func TestSlurmScriptRunsAJoin(t *testing.T) {
	t.Parallel()
	contains(t, sbatch(t, 4, 0, "--", "sh", "-c", slurmJoin), `"key":"a","values":[10,11,12,13]}`)
}

func TestSlurmScriptPassesOnAFailure(t *testing.T) {
	t.Parallel()
	sbatch(t, 2, 42, "--max-restarts=1", "--", "sh", "-c", "exit 42")
}
