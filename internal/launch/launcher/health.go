package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/launch/logs"
	"github.com/dfnode/dfnode/internal/launch/supervise"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// HealthCheck is a shell command that fails on a host which cannot do the job's work.
type HealthCheck struct {
	// Command may be empty, for no check.
	Command string
	Timeout time.Duration
}

// checkHealth fails as an evicted task does, which a scheduler should replace.
func (l *launcher) checkHealth() error {
	if l.Health.Command == "" {
		return nil
	}
	var said logs.Tail
	output := io.MultiWriter(&said, l.Logs.Stderr())
	p, err := supervise.Start(supervise.Command{
		Args: []string{"sh", "-c", l.Health.Command}, Env: append(os.Environ(), "DFNODE_JOB="+l.Worker.Job), Stdout: output, Stderr: output,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.ctx, l.Health.Timeout)
	defer cancel()
	result := fmt.Sprint("no result within ", l.Health.Timeout)
	select {
	case <-p.Exited():
		result = p.Status().String()
	case <-ctx.Done():
	}
	p.Kill()
	await(p.Gone(), l.StopGrace) // a process that a device holds cannot be killed
	if l.ctx.Err() != nil || closed(p.Exited()) && p.Status().Code == 0 {
		return nil
	}
	if last := said.String(); last != "" {
		result += ": " + last[strings.LastIndexByte(last, '\n')+1:]
	}
	return fault.Evicted.Errorf("the health check failed: %s", result)
}

// recheckHealth takes the task out of the job if its failure in a generation was the host's.
func (l *launcher) recheckHealth(generation uint64) error {
	if generation <= l.checked {
		return nil
	}
	l.checked = generation
	err := l.checkHealth()
	if err != nil {
		ctx, cancel := context.WithTimeout(l.ctx, quietWait)
		defer cancel()
		_ = l.task.Remote().Quit(ctx, err.Error()) // closing the task takes it out too
	}
	return err
}
