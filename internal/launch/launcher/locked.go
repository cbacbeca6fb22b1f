package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/supervise"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// longestLockGrace bounds the time from SIGTERM to SIGKILL for a command under a lock.
const longestLockGrace = 5 * time.Second

// RunLocked runs a command under the lock that acquire returns, and releases it once nothing of the
// command is left. SIGINT, SIGTERM, SIGHUP and SIGQUIT must end acquire.
func RunLocked(acquire func() (*client.Lock, error), lease time.Duration, command supervise.Command) error {
	if _, err := exec.LookPath(command.Args[0]); err != nil {
		return &ExitError{exitCannotRun, fault.Invalid.Errorf("cannot run the command: %v", err)}
	}
	signals := make(chan os.Signal, 8)
	defer signal.Stop(signals)
	notifyOfEndings(signals) // now, or one could be lost as the lock is granted
	lock, err := acquire()
	if err != nil {
		return err
	}
	notifyOfRelayed(signals)
	// The command has a session of its own, so Ctrl-Z would stop the renewals and leave it running.
	suspensions := make(chan os.Signal, 1)
	defer signal.Stop(suspensions)
	signal.Notify(suspensions, syscall.SIGTSTP)

	command.Env = append(command.Env, fmt.Sprint("DFNODE_LOCK_TOKEN=", lock.Token()))
	return lock.Hold(context.Background(), func(held context.Context) error {
		if len(signals) > 0 {
			received := (<-signals).(syscall.Signal)
			return &ExitError{128 + int(received), fault.Withdrawn.Errorf("%v before the command had started", received)}
		}
		// Hold leaves a quarter of the lease. Half of that is for the kill to take effect.
		return runWhile(held, command, signals, min(lease/8, longestLockGrace))
	})
}

// runWhile passes on signals until the command or ctx has ended, and then stops whatever is left.
func runWhile(ctx context.Context, command supervise.Command, signals <-chan os.Signal, grace time.Duration) error {
	p, err := supervise.Start(command)
	if err != nil {
		return &ExitError{exitCannotRun, fault.Invalid.Errorf("%v", err)}
	}
	for running := true; running; {
		select {
		case received := <-signals:
			p.Signal(received.(syscall.Signal))
		case <-ctx.Done():
			running = false
		case <-p.Exited():
			running = false
		}
	}
	p.Signal(syscall.SIGTERM)
	await(p.Gone(), grace)
	p.Kill()
	<-p.Gone()
	if status := p.Status(); status.Code != 0 {
		return &ExitError{status.Code, fmt.Errorf("the command ended with %v", status)}
	}
	return nil
}
