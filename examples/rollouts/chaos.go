package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dfnode/dfnode/internal/localcluster"
)

// exitPoisoned is the status of a learner that a rollout crashed.
const exitPoisoned = 3

// killer runs the roles as processes, and kills them at random.
type killer struct {
	args  []string
	kills atomic.Int64
}

// keepRunning starts a role again and again, until it finishes.
func (k *killer) keepRunning(ctx context.Context, role string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		life, kill := context.WithTimeout(ctx, time.Second+rand.N(4*time.Second))
		process := exec.CommandContext(life, self, append([]string{"-role", role}, k.args...)...)
		process.Stderr = os.Stderr
		err := process.Run()
		kill()
		switch status := process.ProcessState.ExitCode(); {
		case status == 0:
			return nil
		case errors.Is(life.Err(), context.DeadlineExceeded):
			k.kills.Add(1)
		case status != exitPoisoned:
			return fmt.Errorf("the %s: %w", role, err)
		}
	}
	return ctx.Err()
}

// harass reports after each tenth of the rollouts, and kills the leader after every third.
func (p pipeline) harass(ctx context.Context, nodes *localcluster.Cluster, out io.Writer) error {
	fmt.Fprintln(out, "rollouts  barrier KiB  each node's own memory, MiB")
	for tenth := 1; tenth <= 10; tenth++ {
		for p.checkpoint(tokens) < p.rollouts*tenth/10 && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		info, err := p.barrier.Info(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%8d  %11d ", p.rollouts*tenth/10, info.Bytes>>10)
		for _, node := range nodes.Nodes {
			fmt.Fprintf(out, " %4s", ownMemory(node.PID()))
		}
		if tenth%3 == 0 {
			leader, err := nodes.Leader(ctx)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "  killing the leader, %s", leader.ID)
			if leader.Kill(); leader.Start() != nil {
				return fmt.Errorf("%s does not start again", leader.ID)
			}
		}
		fmt.Fprintln(out)
	}
	return nil
}

var anonymousKiB = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// ownMemory leaves out the mapped log file, which is the kernel's cache. Only Linux tells it.
func ownMemory(pid int) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := anonymousKiB.FindSubmatch(status)
	if match == nil {
		return "?"
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return strconv.Itoa(kib >> 10)
}
