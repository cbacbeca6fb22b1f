//go:build frameworks && linux

package frameworks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

// patience bounds each test. It is far above what any should take.
const patience = 6 * time.Minute

// offline keeps the frameworks on loopback, and JAX from asking a cloud's metadata server where it runs.
var offline = []string{
	"GLOO_SOCKET_IFNAME=lo", "JAX_PLATFORMS=cpu", "JAX_NUM_CPU_DEVICES=1", "TPU_SKIP_MDS_QUERY=1", "NO_GCE_CHECK=true",
	"OMP_NUM_THREADS=1", "PYTHONUNBUFFERED=1",
}

// lab is a test's cluster, with the Python of one environment.
type lab struct {
	*scratch.Cluster
	t              *testing.T
	ctx            context.Context
	dfnode, python string
	gates          string
	// withClient are the variables under which a script can import dfnode.
	withClient []string
}

func condaEnv(t *testing.T, environment string) string {
	install := exec.Command("../../scripts/conda-env", environment)
	install.Stderr = t.Output()
	prefix, err := install.Output()
	if err != nil {
		t.Fatalf("the environment %s is missing: %v", environment, err)
	}
	return strings.TrimSpace(string(prefix))
}

func newLab(t *testing.T, environment string, nodes int) *lab {
	t.Helper()
	t.Parallel()
	l := &lab{Cluster: scratch.ForTest(t, nodes), t: t, gates: t.TempDir()}
	l.python = filepath.Join(condaEnv(t, environment), "bin", "python")
	l.withClient = []string{"PYTHONPATH=../../python/src"}
	if environment == "torch-new" {
		l.withClient[0] += ":" + filepath.Join(condaEnv(t, "grpc"), "lib/python3.13/site-packages")
	}
	var err error
	l.dfnode, err = scratch.Binary()
	l.must(err)
	var cancel context.CancelFunc
	l.ctx, cancel = context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	_, _ = os.ReadDir(".") // so that `go test` runs again after a script has changed
	return l
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) open(gate string) {
	l.t.Helper()
	l.must(os.WriteFile(filepath.Join(l.gates, gate), nil, 0o600))
}

// inEach runs a test in each of some environments.
func inEach(t *testing.T, nodes int, test func(*lab), environments ...string) {
	t.Parallel()
	for _, environment := range environments {
		t.Run(environment, func(t *testing.T) { test(newLab(t, environment, nodes)) })
	}
}

// process leads a process group, which ends with the test.
type process struct {
	lab  *lab
	cmd  *exec.Cmd
	done chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (l *lab) start(env []string, command ...string) *process {
	l.t.Helper()
	p := &process{lab: l, cmd: exec.CommandContext(l.ctx, command[0], command[1:]...), done: make(chan struct{})}
	own := []string{"GATES=" + l.gates, "DFNODE_ENDPOINTS=" + strings.Join(l.Endpoints(), ",")}
	p.cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.gates}, offline, own, env)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = p, p, 5*time.Second
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	l.must(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	l.t.Cleanup(func() {
		if <-p.done; l.t.Failed() {
			l.t.Logf("%q ended with %v:\n%s", command[1:], p.cmd.ProcessState, p)
		}
	})
	return p
}

// task starts `dfnode run` with flags, on a script with its arguments.
func (l *lab) task(env []string, flags string, script ...string) *process {
	l.t.Helper()
	return l.start(env, slices.Concat([]string{l.dfnode, "run"}, strings.Fields(flags), []string{"--", l.python}, script)...)
}

// gateway starts `dfnode gateway` for a protocol, and returns its address.
func (l *lab) gateway(protocol string, flags ...string) (string, *process) {
	l.t.Helper()
	address := fmt.Sprint("127.0.0.1:", testport.Block(l.t, 1))
	return address, l.start(nil, append([]string{l.dfnode, "gateway", "--job", "j", "--" + protocol, address}, flags...)...).await("serving")
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) await(phrase string) *process {
	p.lab.t.Helper()
	for ended := false; !strings.Contains(p.String(), phrase); {
		if ended {
			p.lab.t.Fatalf("%q never said %q", p.cmd.Args[1:], phrase)
		}
		select {
		case <-p.done:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
	}
	return p
}

func (p *process) succeeds(phrases ...string) *process {
	p.lab.t.Helper()
	return p.exits(0, phrases...)
}

func (p *process) exits(status int, phrases ...string) *process {
	p.lab.t.Helper()
	if <-p.done; p.cmd.ProcessState.ExitCode() != status {
		p.lab.t.Fatalf("%q did not exit with %d", p.cmd.Args[1:], status)
	}
	for _, phrase := range phrases {
		p.await(phrase)
	}
	return p
}

// after returns the rest of the last line that has a phrase.
func (p *process) after(phrase string) string {
	p.lab.t.Helper()
	text := p.await(phrase).String()
	rest, _, _ := strings.Cut(text[strings.LastIndex(text, phrase)+len(phrase):], "\n")
	return rest
}

func (p *process) kill() {
	p.lab.t.Helper()
	p.lab.must(p.cmd.Cancel())
}

// sumWhileEachNodeIsKilled paces three rounds, and kills another node in each: the leader, unless that
// has had its turn. The tasks run three processes between them.
func (l *lab) sumWhileEachNodeIsKilled(tasks ...*process) {
	l.t.Helper()
	spared := slices.Clone(l.Nodes)
	for round := range len(l.Nodes) {
		gate := fmt.Sprint("round-", round)
		for _, task := range tasks {
			task.await("at gate " + gate)
		}
		leader, err := l.Leader(l.ctx)
		l.must(err)
		victim := max(slices.Index(spared, leader), 0)
		node := spared[victim]
		spared = slices.Delete(spared, victim, victim+1)
		node.Kill()
		l.open(gate)
		for _, task := range tasks {
			task.await(fmt.Sprintf("round %d: sum 7\n", round))
		}
		l.must(errors.Join(node.Start(), l.WaitReady(l.ctx)))
	}
	for _, task := range tasks {
		if task.succeeds("arrivals 9\n"); strings.Contains(task.String(), "stopping the command") {
			l.t.Error("the command was restarted")
		}
	}
}
