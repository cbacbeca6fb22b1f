//go:build deploy

package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// slurmJoin has each of four ranks supply one component, with the credentials that the launcher passes on.
const slurmJoin = `set -e
[ "$RANK" != 0 ] || dfnode barrier create pairs --component=int32 --component=int32 --component=int32 --component=int32
dfnode sync created --parties "$WORLD_SIZE" --as "$RANK"
echo "{\"key\":\"a\",\"value\":1$RANK}" | dfnode barrier insert pairs --component "$RANK"
[ "$RANK" != 0 ] || dfnode barrier take pairs -n 1 --json`

// slurm is a real one, in namespaces of its own.
type slurm struct {
	t    *testing.T
	dir  string
	init string // the ID of its first process
}

func startSlurm(t *testing.T) slurm {
	s := slurm{t: t, dir: t.TempDir()}
	check(t, os.Symlink(os.Getenv("SLURM_PACKAGES"), s.dir+"/packages"))
	cluster := start(t, "Slurm", exec.Command("unshare", "--pid", "--mount", "--net", "--uts", "--kill-child", "--mount-proc",
		absolute(t, "testdata/slurm-cluster"), s.dir, theRelease(t)))
	until(t, func() error {
		s.init = strings.TrimSpace(read(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", cluster.cmd.Process.Pid)))
		if s.init == "" {
			return errors.New("it has not started")
		}
		_, err := output(s.command("sh", "-c", `test -e /srv/tmp-gpu4 && sinfo --noheader --format='%D %t' | grep -x '4 idle'`))
		return err
	})
	return s
}

// command runs on the controller, as an ordinary user.
func (s slurm) command(argv ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--target", s.init, "--pid", "--mount", "--net", "--uts", "--setuid=2000", "--setgid=2000",
		"env", "--ignore-environment", "--chdir=/home/trainer", "HOME=/home/trainer", "PATH=/srv/bin:/usr/bin", "SLURM_CONF=/srv/slurm.conf"}, argv...)...)
}

// submit returns the job's ID.
func (s slurm) submit(options string, args ...string) string {
	return strings.TrimSpace(succeed(s.t, s.command(slices.Concat([]string{"sbatch", "--parsable"}, strings.Fields(options), []string{"/srv/bin/train.sbatch"}, args)...)))
}

func (s slurm) printed(job string) string {
	text, _ := os.ReadFile(s.dir + "/home/trainer/slurm-" + job + ".out") // none before it starts
	return string(text)
}

// ends waits for a job, checks that it leaves no key or data behind, and returns its output.
func (s slurm) ends(job, outcome string) string {
	s.t.Helper()
	until(s.t, func() error {
		if state := succeed(s.t, s.command("squeue", "--noheader", "--format=%T %r")); state != "" {
			return fmt.Errorf("the job is %s, and has printed:\n%s", state, s.printed(job))
		}
		return nil
	})
	contains(s.t, succeed(s.t, s.command("scontrol", "show", "job", job))+s.printed(job), outcome)
	if left := run(s.t, "find", s.dir+"/home", s.dir+"/srv", "-name", "*dfnode-"+job+"-*", "-not", "-name", "*.log"); left != "" {
		s.t.Errorf("the script left behind:\n%s", left)
	}
	return s.printed(job)
}

func TestUnderSlurm(t *testing.T) {
	t.Parallel()
	s := startSlurm(t)
	step := func(name string, test func(slurm)) {
		t.Run(name, func(t *testing.T) { test(slurm{t, s.dir, s.init}) })
	}
	step("a join", func(s slurm) {
		printed := s.ends(s.submit("--nodes=4", "--", "sh", "-c", slurmJoin), "JobState=COMPLETED")
		if contains(s.t, printed, `"key":"a","values":[10,11,12,13]}`); regexp.MustCompile(`srun|slurmstepd|WARN`).MatchString(printed) {
			s.t.Errorf("a healthy run printed:\n%s", printed)
		}
	})
	step("a failure", func(s slurm) {
		s.ends(s.submit("--nodes=2", "--max-restarts=1", "--", "sh", "-c", "exit 42"), "ExitCode=42:0")
	})
	for _, gpus := range []string{"--gpus-per-node=2", "--gpus=8", "--gres=gpu:2", "--gpus-per-task=2 --ntasks=4"} {
		step(gpus, func(s slurm) {
			printed := s.ends(s.submit("--nodes=4 "+gpus, "--", "sh", "-c", `echo "devices $CUDA_VISIBLE_DEVICES"`), "JobState=COMPLETED")
			if strings.Count(printed, "devices 0,1\n") != 4 {
				s.t.Errorf("not every trainer got both GPUs:\n%s", printed)
			}
		})
	}
	step("a cancellation", func(s slurm) {
		// Rank 3 goes on saving until most hosts of the nodes have no task left. SIGTERM comes from Slurm, and
		// again from the launcher, so a first try may be cut short.
		const script = `save() {
			[ "$RANK" != 3 ] || until [ "$(ls .dfnode-*/done | wc -l)" -ge 2 ]; do sleep 0.1; done
			{ dfnode limits || dfnode limits; } >/dev/null && echo "saved $RANK"; exit 143
		}
		trap 'trap "" TERM; save' TERM; echo training; while :; do sleep 0.1; done`
		job := s.submit("--nodes=4", "--drain-grace=100s", "--stop-grace=100s", "--", "sh", "-c", script)
		until(s.t, func() error {
			if printed := s.printed(job); strings.Count(printed, "training") < 4 {
				return errors.New("the job has printed:\n" + printed)
			}
			return nil
		})
		succeed(s.t, s.command("scancel", job))
		contains(s.t, s.ends(job, "JobState=CANCELLED"), "saved 0", "saved 1", "saved 2", "saved 3")
	})
}
