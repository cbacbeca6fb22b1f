//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// variables parses the output of env under --prefix.
func variables(output string, rank int) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(output) {
		if entry, own := strings.CutPrefix(line, fmt.Sprintf("[rank %d] ", rank)); own {
			name, value, _ := strings.Cut(strings.TrimSpace(entry), "=")
			found[name] = value
		}
	}
	return found
}

func TestRunSetsWhatTorchrunAndTensorFlowExpect(t *testing.T) {
	j := newUser(t).with("TORCH_NCCL_ASYNC_ERROR_HANDLING=3").launchedJob("--size=2", "--prefix", "--max-restarts=7", "--no-gateway")
	second := j.launch("b", "env", "--rank=1", "--host=two", "--procs-per-task=3")
	first := j.launch("a", "env", "--rank=0", "--host=one", "--advertise=127.0.0.2")
	root, last := variables(first.ok(), 0), variables(second.ok(), 3)
	for name, want := range map[string]string{
		"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "2", "LOCAL_WORLD_SIZE": "3", "GROUP_RANK": "1", "GROUP_WORLD_SIZE": "2",
		"ROLE_NAME": "default", "ROLE_RANK": "3", "ROLE_WORLD_SIZE": "4", "MASTER_ADDR": "127.0.0.2", "MASTER_PORT": root["DFNODE_ROOT_PORT"],
		"TORCHELASTIC_RUN_ID": j.Name(), "TORCHELASTIC_RESTART_COUNT": "0", "TORCHELASTIC_MAX_RESTARTS": "7",
		"TORCH_NCCL_ASYNC_ERROR_HANDLING": "3", "DFNODE_JOB": j.Name(), "DFNODE_TASK": "b", "DFNODE_ROOT_HOST": "127.0.0.2",
		"DFNODE_GENERATION": fmt.Sprint(j.events("formed")[0].Generation),
	} {
		equal(t, name+"="+last[name], name+"="+want)
	}
	if _, set := os.LookupEnv("OMP_NUM_THREADS"); !set {
		equal(t, root["OMP_NUM_THREADS"]+","+last["OMP_NUM_THREADS"], ",1")
	}
	var config struct {
		Cluster map[string][]string
		Task    map[string]any
	}
	if err := json.Unmarshal([]byte(last["TF_CONFIG"]), &config); err != nil {
		t.Fatal(err)
	}
	equal(t, fmt.Sprint(config.Task), "map[index:3 type:worker]")
	equal(t, len(slices.Compact(slices.Sorted(slices.Values(config.Cluster["worker"])))), 4)
	contains(t, root["TF_CONFIG"], strings.Join(config.Cluster["worker"], `","`), `["127.0.0.2:`)
}

func TestStandaloneNeedsNoClusterAndPassesOnTheStatus(t *testing.T) {
	u, _ := loneUser(t)
	dir := t.TempDir()
	u = u.with("TMPDIR=" + dir)
	equal(t, u.feeding("input\n").run("run", "--standalone", "cat").ok(), "input\n")
	failed := u.json("run", "--standalone", "--", "sh", "-c", "printf unfinished >&2; exit 42").exits(42)
	lines := strings.Split(strings.TrimSpace(failed.stderr.String()), "\n")
	equal(t, parseRows(t, lines[len(lines)-1])[0]["code"], "ABORTED")
	u.run("run", "--standalone", "--", "sh", "-c", "kill -SEGV $$").exits(128 + int(syscall.SIGSEGV))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRunRefusesBadInputBeforeItJoins(t *testing.T) {
	u, _ := loneUser(t)
	for flags, cause := range map[string]string{
		"--size=2":                               "--job is required",
		"--job=j --size=3:2":                     "MIN:MAX",
		"--job=j --size=1 --procs-per-task=0":    "--procs-per-task",
		"--job=j --size=1 --advertise=0.0.0.0":   "--advertise",
		"--job=j --size=1 --advertise=a:1":       "without a port",
		"--job=j --size=1 --gossip-listen=a:xx":  "gossip address",
		"--job=j --size=1 --log-dir=/dev/null/x": "--log-dir",
		"--job=j --size=1 --tee=4":               "3 (both)",
		"--job=j --size=1 --master-port=70000":   "--master-port",
		"--standalone --size=2":                  "one task",
	} {
		u.json(slices.Concat([]string{"run"}, strings.Fields(flags), []string{"--", "true"})...).fails(2, "INVALID_ARGUMENT", cause)
	}
	u.json("run", "--job=j", "--size=1", "--", "no-such-program").fails(127, "INVALID_ARGUMENT", "no-such-program")
}

func TestRunSaysWhatItTimedOutWaitingFor(t *testing.T) {
	j := newTimedUser(t).launchedJob("--size=2", "--timeout", briefly, "--json")
	j.launch("a", "true").fails(3, "DEADLINE_EXCEEDED", "the job to form")
	equal(t, j.task("a").State.Live(), false)
}

func TestSlurmGivesTheJobItsNameSizeAndRanks(t *testing.T) {
	u := newUser(t).with("SLURM_NTASKS=3", "SLURM_STEP_ID=0", fmt.Sprint("SLURM_JOB_ID=", shared.barriers.Add(1)))
	launchers := map[int]*command{}
	for _, rank := range []int{2, 0, 1} {
		launchers[rank] = u.with(fmt.Sprint("SLURM_PROCID=", rank)).run("run", "--", "sh", "-c", "echo $RANK/$WORLD_SIZE")
	}
	for rank, launcher := range launchers {
		equal(t, launcher.ok(), fmt.Sprintf("%d/3\n", rank))
	}
}

// https://github.com/pytorch/pytorch/issues/111646
func TestASpareTakesOverFromAKilledTask(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	survivor, victim := j.launch("a", untilReleased), j.launch("b", untilReleased)
	before, lost := survivor.up(1), victim.up(1)
	spare, idle := j.launch("c", untilReleased), j.launch("d", untilReleased)
	victim.signal(os.Kill)
	after, successor := survivor.up(2), spare.up(1)
	equal(t, fmt.Sprint(after["rank"], successor["rank"], after["restarts"]), fmt.Sprint(before["rank"], lost["rank"], 0))
	equal(t, after["generation"] > before["generation"] && after["generation"] == successor["generation"], true)
	equal(t, j.evictions(), "b by its own report")
	contains(t, survivor.stderr.String(), "stopping the command", `\"b\"`)
	j.succeeds(survivor, spare, idle)
	equal(t, idle.stdout.String(), "")
}

func TestCrashesThatADeathCausesSpendNoRestart(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	script := `crashed=$(ls "$DIR" | grep -c crash); echo "up crashed=$crashed"
		until [ -e "$DIR/release" ]; do [ "$crashed" = 0 -a -e "$DIR/crash" ] && exit 1; sleep 0.05; done`
	survivor, victim := j.launch("a", script), j.launch("b", untilReleased)
	_, _ = survivor.up(1), victim.up(1)
	spare := j.launch("c", untilReleased)
	victim.signal(syscall.SIGSTOP) // so that the crash comes long before the verdict
	j.touch("crash")
	survivor.stderr.await(t, "the command failed")
	victim.signal(os.Kill)
	equal(t, spare.up(1)["restarts"], 0)
	j.succeeds(survivor, spare)
}

// https://github.com/pytorch/pytorch/issues/135712
func TestTheRestartBudgetIsTheWholeJobs(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--max-restarts=2")
	// The ranks take turns to fail, each once the other has started.
	script := `echo "up generation=$DFNODE_GENERATION restarts=$TORCHELASTIC_RESTART_COUNT"; touch "$DIR/$DFNODE_GENERATION.$RANK"
		[ $((TORCHELASTIC_RESTART_COUNT % 2)) = "$RANK" ] || exec sleep 600
		until [ -e "$DIR/$DFNODE_GENERATION.$((1 - RANK))" ]; do sleep 0.05; done
		echo "out of memory" >&2; exit 9`
	a, b := j.launch("a", script), j.launch("b", script)
	a.exits(9)
	equal(t, b.exits(9).stdout.String(), a.stdout.String())
	equal(t, fmt.Sprint(strings.Count(a.stdout.String(), "up "), a.up(3)["restarts"]), "3 2")
	failures := j.events("task_failed")
	equal(t, len(failures), 3)
	equal(t, fmt.Sprintf("%d %d %s", failures[1].Failure.Rank, failures[1].Failure.ExitStatus, failures[1].Failure.Stderr), "1 9 out of memory")
}

func TestOneFailingCopyStopsTheOthersEvenIfTheyIgnoreIt(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--procs-per-task=2", "--stop-grace=100ms")
	j.launch("a", `trap "" TERM; [ $RANK = 0 ] && touch "$DIR/deaf" && sleep 600
		until [ -e "$DIR/deaf" ]; do sleep 0.05; done; exit 3`).exits(3)
}

func TestATaskSentSIGTERMSavesACheckpointBeforeTheJobReForms(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	// It saves only once its peer has heard of the drain, which shows that their generation lasts.
	preempted := j.launch("a", `trap 'until [ -e "$DIR/told" ]; do sleep 0.05; done; sleep 0.5; echo step 7 >"$DIR/checkpoint"; exit 0' TERM
		`+untilReleased)
	resume := `cat "$DIR/checkpoint"; (until [ -e "$DFNODE_DRAIN_FILE" ]; do sleep 0.05; done; touch "$DIR/told") &
		` + untilReleased
	peer := j.launch("b", resume)
	_, _ = preempted.up(1), peer.up(1)
	spare := j.launch("c", resume)
	preempted.signal(syscall.SIGTERM).exits(143)
	equal(t, spare.up(1)["restarts"]+peer.up(2)["restarts"], 0)
	contains(t, spare.stdout.String(), "step 7\nup ")
	contains(t, peer.stdout.String(), "step 7\nup ")
	equal(t, j.evictions(), "")
	j.succeeds(peer, spare)
}

func TestADrainEndsWithItsGrace(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--drain-grace=300ms")
	deaf := j.launch("a", `trap "" TERM; `+untilReleased)
	deaf.up(1)
	deaf.signal(syscall.SIGTERM).exits(128 + int(syscall.SIGKILL))
}

func TestATaskThatLosesItsPlaceWhileDrainingHasItsStopGrace(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--drain-grace=10m")
	saving := j.launch("a", `trap 'until [ -e "$DIR/saved" ]; do sleep 0.05; done; exit 0' TERM; `+untilReleased, "--stop-grace=10m")
	deaf := j.launch("b", `trap "" TERM; `+untilReleased, "--stop-grace=100ms")
	_, _ = saving.up(1), deaf.up(1)
	_, _ = saving.signal(syscall.SIGTERM), deaf.signal(syscall.SIGTERM)
	until(t, "both to drain", func() bool { return j.task("a").State == "draining" && j.task("b").State == "draining" })
	if err := j.Abort(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	deaf.exits(128 + int(syscall.SIGKILL))
	saving.stderr.await(t, "the drain is cut short")
	j.touch("saved")
	saving.exits(143)
}

func TestAnAbortedJobDoesNotExitAsAnEvictedTaskDoes(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--json")
	waiting := j.launch("a", "true")
	if err := j.Abort(t.Context(), "no budget"); err != nil {
		t.Fatal(err)
	}
	waiting.fails(1, "ABORTED", "no budget")
}

func TestOtherSignalsArePassedOn(t *testing.T) {
	j := newUser(t).launchedJob("--size=1")
	member := j.launch("a", `trap "echo noted" USR1; trap "echo interrupted" INT; `+untilReleased)
	member.up(1)
	j.launch("spare", untilReleased).signal(os.Interrupt).exits(130)
	member.signal(syscall.SIGUSR1).stdout.await(t, "noted")
	equal(t, j.task("a").State, "alive")
	member.signal(os.Interrupt).stdout.await(t, "interrupted")
	member.signal(os.Interrupt).exits(128 + int(syscall.SIGKILL))
}

func TestAnEvictedOrFencedTaskStopsItsCommand(t *testing.T) {
	j := newUser(t).launchedJob("--size=1")
	fenced := j.launch("a", untilReleased)
	pid := fenced.up(1)["pid"]
	evicted := j.launch("a", untilReleased)
	contains(t, fenced.exits(5).stderr.String(), "fenced")
	equal(t, syscall.Kill(pid, 0), error(syscall.ESRCH))
	pid = evicted.up(1)["pid"]
	if err := j.Evict(t.Context(), "a", "a bad GPU"); err != nil {
		t.Fatal(err)
	}
	contains(t, evicted.exits(5).stderr.String(), "a bad GPU")
	equal(t, syscall.Kill(pid, 0), error(syscall.ESRCH))
}

func TestAnElasticJobGrowsAndShrinks(t *testing.T) {
	j := newUser(t).launchedJob("--size=1:2", "--last-call=100ms", "--growth-cooldown=100ms")
	first := j.launch("a", untilReleased)
	equal(t, first.up(1)["world"], 1)
	second := j.launch("b", untilReleased)
	equal(t, first.up(2)["world"]+second.up(1)["world"], 4)
	second.signal(syscall.SIGTERM).exits(143)
	equal(t, first.up(3)["world"], 1)
	j.succeeds(first)
}

// https://github.com/pytorch/pytorch/issues/118891
func TestASlowRankFinishesAfterTheOthersHaveGone(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	slow, quick := j.launch("a", untilReleased+`touch "$DIR/saved"`), j.launch("b", "true")
	until(t, "b to finish", func() bool { return j.task("b").State == "finished" })
	quick.signal(syscall.SIGTERM).ok()
	j.succeeds(slow)
	if _, err := os.Stat(filepath.Join(j.dir, "saved")); err != nil || len(j.events("formed")) != 1 {
		t.Fatalf("%v, after the generations %v", err, j.events("formed"))
	}
}
