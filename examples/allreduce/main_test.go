package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// asExample makes the test binary run the example.
const asExample = "ALLREDUCE_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asExample) != "" {
		main()
		return
	}
	m.Run()
}

type sum struct {
	process           *exec.Cmd
	generation        uint64
	rank, step, total int64
}

func startWorker(ctx context.Context, t *testing.T, sums chan<- sum, args ...string) (process *exec.Cmd, read func()) {
	process = exec.CommandContext(ctx, os.Args[0], args...)
	process.Env, process.Stderr = append(os.Environ(), asExample+"=1"), t.Output()
	output, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return process, func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			s := sum{process: process}
			_, _ = fmt.Sscanf(lines.Text(), "generation %d rank %d step %d total %d", &s.generation, &s.rank, &s.step, &s.total)
			sums <- s
		}
		_ = process.Wait() // the outcome is in ProcessState
	}
}

func TestTheSumIsRightAfterAWorkerAndTheLeaderAreKilled(t *testing.T) {
	const lastStep = 40
	ctx, cluster := testcluster.Context(t), scratch.ForTest(t, 3)
	leader, err := cluster.Leader(ctx)
	if err != nil {
		t.Fatal(err)
	}
	sums := make(chan sum)
	var processes []*exec.Cmd
	var reading sync.WaitGroup
	for range 4 {
		process, read := startWorker(ctx, t, sums, "-endpoints", strings.Join(cluster.Endpoints(), ","), "-steps", fmt.Sprint(lastStep), "-pause", "50ms")
		processes = append(processes, process)
		reading.Go(read)
	}
	go func() {
		reading.Wait()
		close(sums)
	}()

	var killed sum
	finished := map[int64]bool{}
	for s := range sums {
		if want := s.step * (1 + 2 + 3) * vectorLength * (vectorLength - 1) / 2; s.total != want || s.step == 0 {
			t.Errorf("rank %d has %d at step %d, want %d", s.rank, s.total, s.step, want)
		}
		if killed.process == nil && s.rank == 0 && s.step == 3 {
			killed = s
			_ = s.process.Process.Kill()
			leader.Kill()
		}
		if s.step == lastStep && s.generation > killed.generation {
			finished[s.rank] = true
		}
	}
	if killed.process == nil || len(finished) != 3 {
		t.Errorf("after the kill at %v, the ranks %v finished", killed, finished)
	}
	for _, process := range processes {
		if process != killed.process && !process.ProcessState.Success() {
			t.Errorf("a survivor ended with %v", process.ProcessState)
		}
	}
}
