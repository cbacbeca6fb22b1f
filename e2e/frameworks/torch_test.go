//go:build frameworks && linux

package frameworks

import (
	"fmt"
	"math"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/testport"
)

// inBothTorches runs a test with the oldest PyTorch that is supported, and the newest.
func inBothTorches(t *testing.T, nodes int, test func(*lab)) {
	inEach(t, nodes, test, "torch", "torch-new")
}

func TestTorchSumsWhileEachNodeIsKilled(t *testing.T) {
	inBothTorches(t, 3, func(l *lab) {
		l.sumWhileEachNodeIsKilled(
			l.task(nil, "--job j --size 2 --procs-per-task 2", "torch_sum.py", "3"),
			l.task(nil, "--job j --size 2", "torch_sum.py", "3"),
		)
	})
}

func TestTheGatewayAnswersAsTorchsOwnStoreDoes(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		address, _ := l.gateway("tcpstore")
		l.start([]string{"TORCH_CPP_LOG_LEVEL=FATAL"}, l.python, "torch_parity.py", address).succeeds("calls agree")
		l.task([]string{"TORCH_CPP_LOG_LEVEL=FATAL"}, "--standalone", "torch_parity.py").succeeds("calls agree")
	})
}

func workerEnv(gateway string) []string {
	host, port, _ := net.SplitHostPort(gateway)
	return []string{"MASTER_ADDR=" + host, "MASTER_PORT=" + port, "TORCHELASTIC_USE_AGENT_STORE=True"}
}

func TestASecondTorchRunThroughGatewaysSeesNoStaleKeys(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		first, _ := l.gateway("tcpstore")
		second, _ := l.gateway("tcpstore")
		l.open("round-0")
		for range 2 {
			var ranks []*process
			for rank, address := range []string{first, second} {
				ranks = append(ranks, l.start(append(workerEnv(address), "WORLD_SIZE=2", fmt.Sprint("RANK=", rank)), l.python, "torch_sum.py", "1"))
			}
			for _, rank := range ranks {
				rank.succeeds("sum 3\n", "arrivals 2\n")
			}
		}
	})
}

func TestStockTorchrunOutlivesAnAgentAndItsGateway(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		torchrun := func(address, nodes string) *process {
			command := []string{
				l.python, "-m", "torch.distributed.run", "--nnodes=" + nodes, "--max-restarts=3", "--local-addr=127.0.0.1",
				"--rdzv-backend=c10d", "--rdzv-endpoint=" + address,
				"--rdzv-conf=is_host=false,last_call_timeout=2,keep_alive_interval=1,keep_alive_max_attempt=8",
				"--no-python", "env",
			}
			command = append(append(command, workerEnv(address)...), l.python, "torch_elastic.py")
			return l.start([]string{"TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1"}, command...)
		}
		doomedAddress, doomedGateway := l.gateway("tcpstore")
		address, _ := l.gateway("tcpstore")
		doomed, survivor := torchrun(doomedAddress, "1:2"), torchrun(address, "1:2")
		doomed.await("world of 2")
		survivor.await("world of 2")
		l.open("finish")
		doomed.kill()
		doomedGateway.kill()
		if world := survivor.succeeds().after("world of "); world != "1" {
			l.t.Errorf("the survivor finished in a world of %s", world)
		}
		torchrun(address, "1").succeeds("world of 1") // under the ID of a rendezvous that has closed
	})
}

func TestElasticDDPResumesAfterLosingRankZero(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		train := func(flags, checkpoint, pause string) *process {
			return l.task(nil, flags, "../../examples/elastic_ddp/train.py", "--steps=100", "--pause="+pause, "--checkpoint="+filepath.Join(l.gates, checkpoint))
		}
		undisturbed := train("--job calm --size 1", "calm.pt", "0")
		const flags = "--job j --size 1:2 --last-call 5s"
		a, b := train(flags, "j.pt", "0.05"), train(flags, "j.pt", "0.05")
		if a.after(" of 2 starts"); !strings.Contains(a.String(), "rank 0 of 2") {
			a, b = b, a
		}
		a.await("saved step 20\n").kill()
		if resumed, _ := strconv.Atoi(b.succeeds().after("rank 0 of 1 starts at step ")); resumed < 20 || resumed == 100 {
			l.t.Errorf("the survivor resumed at step %d", resumed)
		}
		want, _ := strconv.ParseFloat(undisturbed.succeeds().after("final loss "), 64)
		if got, _ := strconv.ParseFloat(b.after("final loss "), 64); want == 0 || math.Abs(got-want) > 1e-8 {
			l.t.Errorf("the final loss is %v, and %v undisturbed", got, want)
		}
	})
}

func TestAnExceptionIsBlamedAndNotItsVictims(t *testing.T) {
	inBothTorches(t, 1, func(l *lab) {
		const flags = "--job j --size 2"
		for _, task := range []*process{l.task(nil, flags, "torch_raise.py"), l.task(nil, flags, "torch_raise.py")} {
			task.exits(1, `command failed" rank=1`, "  | ValueError: bad batch\n")
		}
	})
}

func TestLightningSavesWhenAPeerIsPreemptedAndResumes(t *testing.T) {
	l := newLab(t, "torch-new", 1)
	task := func(flags string) *process {
		return l.task(nil, "--job j --size 2 --drain-grace 5m "+flags, "lightning_fit.py")
	}
	staying, leaving := task("--rank 0"), task("")
	staying.await("training")
	l.must(leaving.await("training").cmd.Process.Signal(syscall.SIGTERM))
	leaving.exits(143, "saved at step 4\n")
	task("").succeeds("resumed at step 4\n")
	staying.succeeds("saved at step 4\n", "resumed at step 4\n", "finished\n")
}

func TestGRPOLearnsWhileItsWorkersAndTheLeaderAreKilled(t *testing.T) {
	l := newLab(t, "torch", 1)
	l.start([]string{"PYTHONPATH=../../python/src"}, l.python, "../../examples/grpo/run.py", "--dfnode", l.dfnode, fmt.Sprint("--port=", testport.Block(t, 12))).
		succeeds("killing leader", "every sample is accounted for once")
}
