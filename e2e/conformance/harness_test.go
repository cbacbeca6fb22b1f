//go:build unix

package conformance

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/tensor"
)

// patience bounds each test. It is far above what any should take.
const patience = 3 * time.Minute

// trial is one library with a cluster of its own, which holds the barrier "queue".
type trial struct {
	*scratch.Cluster
	t       *testing.T
	ctx     context.Context
	command []string
	// observer, queue and store reach the cluster directly.
	observer *client.Client
	queue    *client.Barrier
	store    *client.Store
}

// forEachLibrary runs a test with so many nodes, which get the flags.
func forEachLibrary(t *testing.T, nodes int, test func(*trial), flags ...string) {
	t.Parallel()
	for name, driver := range drivers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &trial{t: t, command: driver(t), Cluster: scratch.ForTest(t, nodes, flags...)}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			r.ctx, r.observer = ctx, r.Client(t)
			queue, err := r.observer.CreateBarrier(ctx, "queue", []tensor.Spec{{DType: tensor.Bool}})
			must(t, err)
			r.queue, r.store = queue, r.observer.Job("j").Store(0)
			test(r)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *trial) until(what string, holds func() bool) {
	r.t.Helper()
	for !holds() {
		if !wait.For(r.ctx, 10*time.Millisecond) {
			r.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (r *trial) push(key string) {
	r.t.Helper()
	must(r.t, r.queue.Insert(r.ctx, 0, []string{key}, []tensor.Tensor{tensor.Scalar(true)}))
}

func (r *trial) awaitTakers(waiting int) {
	r.t.Helper()
	r.until(fmt.Sprintf("nothing is ready and %d wait", waiting), func() bool {
		info, err := r.queue.Info(r.ctx)
		return err == nil && info.Ready == 0 && info.WaitingTakes == waiting
	})
}

// process is a running driver.
type process struct {
	*exec.Cmd
	t        *testing.T
	commands io.Writer
	outcomes *bufio.Reader
}

func (r *trial) start(endpoints ...string) *process {
	p := &process{Cmd: exec.CommandContext(r.ctx, r.command[0], r.command[1:]...), t: r.t}
	p.Env, p.Stderr = append(os.Environ(), driverVariable+"=1", "DFNODE_ENDPOINTS="+strings.Join(endpoints, ",")), r.t.Output()
	stdin, err := p.StdinPipe()
	must(r.t, err)
	stdout, err := p.StdoutPipe()
	must(r.t, err)
	p.commands, p.outcomes = stdin, bufio.NewReader(stdout)
	must(r.t, p.Start())
	r.t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	return p
}

// startLinked returns a driver that has connected, over a link to the first node.
func (r *trial) startLinked() (*process, *link) {
	l := newLink(r.t, r.Endpoints()[0])
	p := r.start(l.Addr().String())
	p.send(0, "set connected 0").gets("done")
	return p, l
}

// send starts a command, with a timeout unless that is zero.
func (p *process) send(timeout time.Duration, command string) *process {
	_, err := fmt.Fprintln(p.commands, timeout.Seconds(), command)
	must(p.t, err)
	return p
}

func (p *process) outcome() string {
	p.t.Helper()
	line, err := p.outcomes.ReadString('\n')
	must(p.t, err)
	return strings.TrimSpace(line)
}

func (p *process) gets(want string) {
	p.t.Helper()
	if got := p.outcome(); got != want {
		p.t.Fatalf("got %q, want %q", got, want)
	}
}
