package supervise

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// reporterName is the first argument of a keeper that only waits for its caller's end.
const reporterName = "dfnode-keeper (reporter)"

// RunIfKilled has this binary run with other arguments, should the caller end without calling cancel.
func RunIfKilled(args, env []string) (cancel func(), err error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	keeper := &exec.Cmd{Path: self, Args: append([]string{reporterName}, args...), Env: env, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if _, err := keeper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	return func() { _, _ = keeper.Process.Kill(), keeper.Wait() }, nil
}

// awaitCallersEnd returns once the pipe has closed, however that came about.
func awaitCallersEnd() {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
