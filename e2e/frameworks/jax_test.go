//go:build frameworks && linux

package frameworks

import (
	"fmt"
	"syscall"
	"testing"
)

// inBothFormats runs a test with a JAX of each wire format.
func inBothFormats(t *testing.T, nodes int, test func(*lab)) {
	t.Parallel()
	for _, environment := range []string{"jax", "jax-old"} {
		t.Run(environment, func(t *testing.T) { test(newLab(t, environment, nodes)) })
	}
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
			ranks = append(ranks, l.start([]string{
				"JAX_COORDINATOR_ADDRESS=" + address, "JAX_COORDINATOR_BIND_ADDRESS=127.0.0.1:0",
				"WORLD_SIZE=3", fmt.Sprint("RANK=", rank), "HEARTBEAT_TIMEOUT=10",
			}, l.python, "jax_job.py", "recover"))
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
		if one, other := leaving.succeeds().after("checkpoint at step "), staying.after("checkpoint at step "); one != other {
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
