//go:build frameworks && linux

package frameworks

import (
	"fmt"
	"syscall"
	"testing"
)

// inBothFormats runs a test with a JAX of each wire format.
func inBothFormats(t *testing.T, nodes int, test func(*lab)) {
	inEach(t, nodes, test, "jax", "jax-old")
}

// jax starts a process at a gateway.
func (l *lab) jax(address string, rank, size int, action string, env ...string) *process {
	return l.start(append(env, "JAX_COORDINATOR_ADDRESS="+address, "JAX_COORDINATOR_BIND_ADDRESS=127.0.0.1:0",
		fmt.Sprint("WORLD_SIZE=", size), fmt.Sprint("RANK=", rank)), l.python, "jax_job.py", action)
}

func TestAStrayJAXProcessIsRefusedUntilTheRunIsOver(t *testing.T) {
	inBothFormats(t, 1, func(l *lab) {
		a, _ := l.gateway("xla", "--size=2")
		b, _ := l.gateway("xla", "--size=2")
		running := []*process{l.jax(a, 0, 2, "pause"), l.jax(b, 1, 2, "pause")}
		running[0].await("at gate go on")
		patient := l.jax(a, 1, 2, "once")
		for _, stray := range []*process{l.jax(a, 0, 2, "once", "INITIALIZATION_TIMEOUT=5"), l.jax(b, 0, 2, "once", "INITIALIZATION_TIMEOUT=5")} {
			<-stray.await("process 0 is registered already").done
		}
		l.open("go on")
		for _, rank := range running {
			rank.succeeds("sum 3\n")
		}
		l.jax(b, 0, 2, "once").succeeds("sum 3\n")
		patient.succeeds("sum 3\n")
	})
}

func TestJAXSumsWhileEachNodeIsKilled(t *testing.T) {
	inBothFormats(t, 3, func(l *lab) {
		l.sumWhileEachNodeIsKilled(
			l.task(nil, "--job j --size 2 --procs-per-task 2", "jax_job.py", "rounds"),
			l.task(nil, "--job j --size 2", "jax_job.py", "rounds"),
		)
	})
}

func TestRecoverableJAXGoesOnWithoutProcessZeroAndItsGateway(t *testing.T) {
	inBothFormats(t, 1, func(l *lab) {
		flags := []string{"--size=3", "--recoverable", "--heartbeat-timeout=10s"}
		doomedAddress, doomed := l.gateway("xla", flags...)
		address, _ := l.gateway("xla", flags...)
		var ranks []*process
		for rank, address := range []string{doomedAddress, address, address} {
			ranks = append(ranks, l.jax(address, rank, 3, "recover", "HEARTBEAT_TIMEOUT=10"))
		}
		for _, rank := range ranks {
			rank.await("at gate kill")
		}
		doomed.kill()
		l.open("kill")
		ranks[1].succeeds("2 live: sum 6\n")
		ranks[2].succeeds("2 live: sum 6\n")
	})
}

func TestRecoverableJAXGoesOnUnderTheLauncher(t *testing.T) {
	l := newLab(t, "jax", 1)
	l.open("kill")
	const flags = "--job j --size 2 --recoverable"
	for _, task := range []*process{
		l.task(nil, flags+" --rank 0 --procs-per-task 2", "jax_job.py", "recover"),
		l.task(nil, flags, "jax_job.py", "recover"),
	} {
		task.succeeds("2 live: sum 6\n")
	}
}

func TestADrainingTaskBringsJAXToItsPreemptionSyncPoint(t *testing.T) {
	inBothFormats(t, 1, func(l *lab) {
		const flags = "--job j --size 2 --drain-grace 2m"
		leaving, staying := l.task(nil, flags, "jax_job.py", "preempt"), l.task(nil, flags, "jax_job.py", "preempt")
		staying.await("training")
		l.must(leaving.await("training").cmd.Process.Signal(syscall.SIGTERM))
		if one, other := leaving.exits(143).after("checkpoint at step "), staying.after("checkpoint at step "); one != other {
			l.t.Errorf("the checkpoints are of steps %s and %s", one, other)
		}
	})
}

func TestACrashRestartsJAXAndIsPutDownToItsRank(t *testing.T) {
	l := newLab(t, "jax", 1)
	const flags = "--job j --size 2 --max-restarts 1 --stop-grace 1s"
	for _, task := range []*process{l.task(nil, flags, "jax_job.py", "crash"), l.task(nil, flags, "jax_job.py", "crash")} {
		task.succeeds("sum 3\nfinished\n")
	}
	job, err := l.Client(t).Job("j").Info(l.ctx)
	if l.must(err); job.Failure == nil || job.Failure.Rank != 1 || job.Failure.ExitStatus != 3 {
		t.Errorf("the job's failure is %+v", job.Failure)
	}
}

func TestABareInitializeWorksUnderSlurm(t *testing.T) {
	l := newLab(t, "jax", 1)
	step := []string{"SLURM_JOB_ID=7", "SLURM_STEP_ID=0", "SLURM_STEP_NODELIST=localhost", "SLURM_NTASKS=1", "SLURM_PROCID=0", "SLURM_LOCALID=0"}
	l.task(step, "--procs-per-task 2", "jax_job.py", "once").succeeds("sum 3\n")
}

// Each wait that the launcher spares the job would outlast the test.
func TestAnExceptionRestartsJAXWithoutWaiting(t *testing.T) {
	inBothFormats(t, 1, func(l *lab) {
		const flags = "--job j --size 2 --max-restarts 1 --stop-grace 1h"
		for _, task := range []*process{l.task(nil, flags, "jax_job.py", "throw"), l.task(nil, flags, "jax_job.py", "throw")} {
			task.succeeds(`command failed" rank=1`, "  | ValueError: bad batch\n", "finished\n")
		}
	})
}
