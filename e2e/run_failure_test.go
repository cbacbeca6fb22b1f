//go:build unix

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestTheCauseIsBlamedThoughItsVictimExitsFirst(t *testing.T) {
	u := newUser(t)
	const victim = `until [ -e "$DIR/raised" ]; do sleep 0.05; done; echo "the peer hung up" >&2; exit 1`
	const recorded = `echo '{"message": {"message": "ValueError: bad batch", "extraInfo": {"py_callstack": "Traceback\\n  in step"}}}' >"$TORCHELASTIC_ERROR_FILE"
		sleep 0.1; touch "$DIR/raised"; exec sleep 600`
	for _, flags := range [][]string{{"--size=2"}, {"--size=1", "--procs-per-task=2"}} {
		j := u.launchedJob(flags...)
		script := "if [ $RANK = 0 ]; then " + victim + "; fi; " + recorded
		tasks := []*command{j.launch("a", script)}
		if len(flags) == 1 {
			tasks = append(tasks, j.launch("b", script))
		}
		for _, task := range tasks {
			contains(t, task.exits(1).stderr.String(), `msg="the job's command failed" rank=1`, "ValueError: bad batch", "  |   in step\n")
		}
		contains(t, j.u.run("job", "events", j.Name()).ok(), "bad batch", "in step")
	}
}

func TestABadHostGivesWayToASpare(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--max-restarts=2")
	good := j.launch("good", untilReleased)
	bad := j.launch("bad", `until [ -e "$DIR/break" ]; do sleep 0.05; done; exit 9`)
	spare := j.launch("spare", untilReleased)
	j.touch("break")
	equal(t, spare.up(1)["restarts"], 2)
	j.succeeds(good, bad, spare)
}

func TestATaskThatFailsItsHealthCheckStaysOut(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--liveness-timeout=10m", "--health-check", `! ls "$DIR/broken" 2>&-`)
	bad := j.launch("bad", `until [ -e "$DIR/broken" ]; do sleep 0.05; done; exit 9`)
	spare := j.launch("spare", untilReleased)
	j.touch("broken")
	contains(t, bad.exits(5).stderr.String(), "the health check failed: exit status 1")
	equal(t, spare.up(1)["restarts"], 0)
	j.u.run(append(j.flags, "--task=late", "true")...).exits(5)
	j.u.json("run", "--job=j", "--size=1", "--health-check=sleep 600", "--health-check-timeout", briefly, "true").fails(5, "FAILED_PRECONDITION", "no result within")
	equal(t, j.task("late").State, "")
	j.succeeds(spare)
}

func TestALateTaskExitsWithTheResultOfItsRun(t *testing.T) {
	j := newUser(t).launchedJob("--size=1:3", "--last-call=0s")
	for _, status := range []int{0, 7} {
		line := append(slices.Clip(j.flags), fmt.Sprint("--run-id=", status), "--", "sh", "-c", fmt.Sprint("echo ran; exit ", status))
		equal(t, j.u.run(line...).exits(status).stdout.String(), "ran\n")
		equal(t, j.u.run(line...).exits(status).stdout.String(), "")
	}
}

func TestAJobThatKeepsLosingTasksFails(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--max-deaths=1")
	survivor := j.launch("a", untilReleased)
	for _, name := range []string{"b", "c"} {
		victim := j.launch(name, untilReleased)
		victim.up(1)
		victim.signal(os.Kill)
	}
	contains(t, survivor.exits(1).stderr.String(), "max_deaths")
}
