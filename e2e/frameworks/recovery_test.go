//go:build frameworks && linux

package frameworks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const example = "../../examples/step_recovery/train.py"

// said is a line of the example's.
type said struct {
	Step, Rank, PID int
	Digest          string
}

func (p *process) lines() (steps []said, digest string) {
	for line := range strings.Lines(p.String()) {
		var s said
		if json.Unmarshal([]byte(line), &s) == nil && s.Digest == "" {
			steps = append(steps, s)
		}
		digest = cmp.Or(s.Digest, digest)
	}
	return steps, digest
}

// rank waits until a rank has committed a step, and returns the process that did.
func (l *lab) rank(tasks []*process, rank, step int) (task *process, pid int) {
	l.t.Helper()
	for running := true; running && l.ctx.Err() == nil; {
		running = slices.ContainsFunc(tasks, func(p *process) bool {
			select {
			case <-p.done:
				return false
			default:
				return true
			}
		})
		for _, task := range tasks {
			if steps, _ := task.lines(); len(steps) > 0 {
				if i := slices.IndexFunc(steps, func(s said) bool { return s.Rank == rank && s.Step >= step }); i >= 0 {
					return task, steps[i].PID
				}
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	l.t.Fatalf("rank %d never reached step %d", rank, step)
	return nil, 0
}

func (l *lab) undisturbed(size, steps int) string {
	_, digest := l.task(l.withClient, fmt.Sprint("--standalone --procs-per-task ", size), example, fmt.Sprint("--steps=", steps), "--step-time=0").succeeds("digest").lines()
	return digest
}

// endAlike checks that size tasks end with a digest, and that no rank has done a step twice.
func (l *lab) endAlike(tasks []*process, size int, digest string) {
	l.t.Helper()
	done := map[[2]int]bool{}
	for _, task := range tasks {
		steps, own := task.succeeds().lines()
		if own != "" && own != digest {
			l.t.Errorf("a digest is %s, and %s undisturbed", own, digest)
		} else if own != "" {
			size--
		}
		for _, s := range steps {
			if done[[2]int{s.Step, s.Rank}] {
				l.t.Errorf("rank %d did step %d twice", s.Rank, s.Step)
			}
			done[[2]int{s.Step, s.Rank}] = true
		}
	}
	if size != 0 {
		l.t.Errorf("%d digests are missing", size)
	}
}

func (l *lab) awaitLive(tasks int) {
	for job := l.Client(l.t).Job("j"); l.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if info, _ := job.Info(l.ctx); info.Live == tasks {
			return
		}
	}
}

func TestTrainingLosesNoStepToKilledAndFrozenRanksAndLeaders(t *testing.T) {
	inBothTorches(t, 3, func(l *lab) {
		const steps = 150
		var tasks []*process
		for range 5 {
			tasks = append(tasks, l.task(l.withClient, "--job j --size 4 --in-process --liveness-timeout 5s", example, fmt.Sprint("--steps=", steps), "--step-time=0.05"))
		}
		l.awaitLive(5)
		survivor, first := l.rank(tasks, 3, 1)
		latest := func() int {
			done, _ := survivor.lines()
			return done[len(done)-1].Step
		}
		_, pid := l.rank(tasks, 0, latest()+2)
		l.must(syscall.Kill(pid, syscall.SIGKILL))
		l.rank(tasks, 0, latest()+5)
		leader, err := l.Leader(l.ctx)
		l.must(err)
		leader.Kill()
		_, pid = l.rank(tasks, 1, latest()+5)
		l.must(syscall.Kill(pid, syscall.SIGSTOP))

		// A whole host freezes, and none of its sockets closes.
		frozen, pid := l.rank(tasks, 2, latest()+5)
		l.must(errors.Join(frozen.cmd.Process.Signal(syscall.SIGSTOP), syscall.Kill(pid, syscall.SIGSTOP)))
		l.endAlike(slices.DeleteFunc(tasks, func(p *process) bool { return p == frozen }), 4, l.undisturbed(4, steps))
		if done, _ := survivor.lines(); len(done) != steps || done[steps-1].PID != first {
			l.t.Errorf("the survivor did %d steps, and not all as process %d", len(done), first)
		}
		job, err := l.Client(l.t).Job("j").Info(l.ctx)
		if l.must(err); job.Restarts != 0 || job.Goodput.Steps != steps || job.Goodput.Recoveries < 3 {
			l.t.Errorf("the job has spent %d restarts, with %+v", job.Restarts, job.Goodput)
		}
	})
}

func TestRanksDieAtEveryPhaseOfAStepAndOfARecovery(t *testing.T) {
	l, random := newLab(t, "torch", 1), rand.New(rand.NewPCG(1, 2))
	ofSteps := []string{"start", "backward", "vote", "committed"}
	ofRecoveries := []string{"leave", "form", "connect", "gather", "send", "receive", "load", "wrapped"}
	random.Shuffle(len(ofRecoveries), reflect.Swapper(ofRecoveries))
	plan := []string{"2:raise:1", "4:vote:0", "4:vote:2"}
	for i, during := range ofRecoveries {
		step, ranks := 6+2*i, random.Perm(4)
		second := fmt.Sprint(ranks[1])
		switch during {
		case "receive", "load":
			second = "fresh"
		case "send": // which the first survivor does
			second = fmt.Sprint(slices.Min(ranks[1:]))
		}
		plan = append(plan, fmt.Sprintf("%d:%s:%d", step, ofSteps[i%len(ofSteps)], ranks[0]), fmt.Sprintf("%d:%s:%s", step, during, second))
	}
	var tasks []*process
	for range 4 {
		env := append(slices.Clip(l.withClient), "PLAN="+strings.Join(plan, " "))
		tasks = append(tasks, l.task(env, "--job j --size 4 --in-process --max-restarts 1", "torch_chaos.py", "--steps=24", "--step-time=0"))
	}
	l.endAlike(tasks, 4, l.undisturbed(4, 24))
	for _, entry := range plan {
		if _, err := os.Stat(filepath.Join(l.gates, strings.ReplaceAll(entry, ":", "-"))); err != nil {
			t.Errorf("%s never came", entry)
		}
	}
	if job, err := l.Client(t).Job("j").Info(l.ctx); err != nil || job.Restarts != 1 || !strings.Contains(job.Failure.Message, "bad batch") {
		t.Errorf("the job is %+v, %v", job, err)
	}
}

func TestAJobShrinksGrowsOutlastsAnOutageAndFallsBackOnItsCheckpoint(t *testing.T) {
	l := newLab(t, "torch", 1)
	task := func() *process {
		return l.task(l.withClient, "--job j --size 1:2 --in-process --last-call 1m --growth-cooldown 0s", example,
			"--steps=1000000", "--step-time=0.02", "--save-every=1000000", "--checkpoint", filepath.Join(l.gates, "saved"))
	}
	tasks := []*process{task(), task()}
	lost, _ := l.rank(tasks, 0, 3)
	staying, pid := l.rank(tasks, 1, 3)
	lost.kill()
	if _, alone := l.rank([]*process{staying}, 0, 0); alone != pid {
		t.Error("the survivor was started again")
	}
	l.Nodes[0].Kill()
	l.must(l.Nodes[0].Start())
	newcomer := task()
	l.rank([]*process{newcomer}, 1, 0)

	// Both are preempted, and so save.
	l.must(errors.Join(staying.cmd.Process.Signal(syscall.SIGTERM), newcomer.cmd.Process.Signal(syscall.SIGTERM)))
	before, _ := staying.exits(143).lines()
	newcomer.exits(143)
	next := task()
	l.rank([]*process{next}, 0, 0)
	if after, _ := next.lines(); after[0].Step != before[len(before)-1].Step+1 {
		t.Errorf("it stopped after step %d, and went on with %d", before[len(before)-1].Step, after[0].Step)
	}
}

func TestAShardComesFromItsReplicaAndAStragglerIsNamed(t *testing.T) {
	l := newLab(t, "torch", 1)
	const flags = "--job j --size 2 --procs-per-task 2 --in-process"
	for _, task := range []*process{l.task(l.withClient, flags+" --rank 0", "torch_shards.py"), l.task(l.withClient, flags, "torch_shards.py")} {
		task.succeeds("shard 0 holds 80\n", "shard 1 holds 160\n")
	}
	if job, err := l.Client(t).Job("j").Info(l.ctx); err != nil || job.Goodput.Straggler == nil || job.Goodput.Straggler.Rank != 3 {
		t.Errorf("the goodput is %+v, %v", job.Goodput, err)
	}
}

func TestARestartRunsInAProcessThatHasMadeItsImports(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		// An installed package that notes its import, and then asks for a variable of the generation.
		packages := filepath.Join(l.gates, "site-packages")
		l.must(errors.Join(os.Mkdir(packages, 0o700), os.WriteFile(packages+"/early.py", []byte(`import os, sys
READY = "RANK" not in os.environ.copy()
if READY and "torch" in sys.modules: open(os.environ["GATES"] + "/imported", "w")
RESTART = os.environ["TORCHELASTIC_RESTART_COUNT"]`), 0o600)))
		task := l.task([]string{"PYTHONPATH=" + packages}, "--job j --size 1 --max-restarts 1 --prefix", "torch_ready.py", "an argument")
		task.await("started cold")
		for _, waits := os.Stat(l.gates + "/imported"); waits != nil && l.ctx.Err() == nil; _, waits = os.Stat(l.gates + "/imported") {
			time.Sleep(20 * time.Millisecond)
		}
		l.open("fail")
		task.succeeds("[rank 0] started ready: __main__ ['torch_ready.py', 'an argument'] restart 1\n")
	})
}
