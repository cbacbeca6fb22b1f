package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Every server starts as this program, which ties it to its parent's life and may slow its disk.
const (
	// helperVariable holds echoName, delayerName, or the path of the binary to become.
	helperVariable    = "BENCH_HELPER"
	syncDelayVariable = "BENCH_SYNC_DELAY"
)

func (s setup) helperEnv(helper string) []string {
	return []string{helperVariable + "=" + helper, syncDelayVariable + "=" + s.syncDelay.String()}
}

// becomeHelper returns only if this process is the command itself.
func becomeHelper() {
	if helper := os.Getenv(helperVariable); helper != "" {
		fmt.Fprintln(os.Stderr, "bench helper:", help(helper))
		os.Exit(1)
	}
}

func help(helper string) error {
	delay, err := time.ParseDuration(os.Getenv(syncDelayVariable))
	if err != nil {
		return err
	}
	// The signal and the filter belong to one thread, and pass from it to the program that it becomes.
	runtime.LockOSThread()
	if err := dieWithParent(); err != nil {
		return err
	}
	switch helper {
	case echoName:
		return serveEcho(os.Args[1])
	case delayerName:
		return delaySyncs(delay)
	}
	if delay > 0 {
		if err := interceptSyncs(); err != nil {
			return fmt.Errorf("cannot slow the disk, which needs Linux 5.19: %w", err)
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ETCD_") })
	return unix.Exec(helper, append([]string{helper}, os.Args[1:]...), env)
}

func dieWithParent() error {
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	// Standard input is a pipe from the command, which may have died already.
	stdin := []unix.PollFd{{Fd: 0}}
	if _, _ = unix.Poll(stdin, 0); stdin[0].Revents&unix.POLLHUP != 0 {
		return unix.EPIPE
	}
	return nil
}
