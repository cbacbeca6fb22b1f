//go:build deploy

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	repository = "../.."
	// patience bounds every wait, generously.
	patience = 3 * time.Minute
)

// shared holds what the tests build once.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "dfnode-deploy-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(shared)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// until waits for try to succeed.
func until(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			check(t, err)
			return
		}
	}
}

// output returns a command's standard output, and puts its standard error into a failure.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), err
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := output(cmd)
	check(t, err)
	return stdout
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return succeed(t, exec.Command(program, args...))
}

func absolute(t *testing.T, path ...string) string {
	t.Helper()
	whole, err := filepath.Abs(filepath.Join(path...))
	check(t, err)
	return whole
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// directory returns a new one, with an owner such as "0:65532".
func directory(t *testing.T, owner, mode string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "chown", owner, dir)
	run(t, "chmod", mode, dir)
	return dir
}

// process is a command in the background, with its output in a file.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// start runs cmd until the test ends, at most.
func start(t *testing.T, name string, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	p := &process{t, cmd, log.Name(), make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.output(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", name, text[max(0, len(text)-2500):])
		}
	})
	return p
}

func (p *process) output() string { return read(p.t, p.log) }

// exits waits for the process to end with a status, and returns its output.
func (p *process) exits(status int, limit time.Duration) string {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(limit):
		p.t.Fatalf("%s still runs after %v", p.cmd, limit)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%s ended with %d, not %d", p.cmd, got, status)
	}
	return p.output()
}

func (p *process) kill() {
	select {
	case <-p.done:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.done
	}
}

// stop requires a clean exit within the time that the platform allows after SIGTERM.
func (p *process) stop(grace time.Duration) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.exits(0, grace)
}

// client makes the command for some arguments of dfnode, with a cluster's endpoints and credentials.
type client func(args ...string) *exec.Cmd

// beginJoin inserts one half of two tuples, and finishJoin the other half, in the other order.
func (c client) beginJoin(t *testing.T, name string) {
	t.Helper()
	succeed(t, c("barrier", "create", name, "--component=float32:2", "--component=string", "--timeout=2m"))
	c.insert(t, name, "0", `{"key":"a","value":[0.5,1.5]}`+"\n"+`{"key":"b","value":[2.5,3.5]}`)
}

func (c client) finishJoin(t *testing.T, name string) {
	t.Helper()
	c.insert(t, name, "1", `{"key":"b","value":"dog"}`+"\n"+`{"key":"a","value":"cat"}`)
}

func (c client) insert(t *testing.T, name, component, lines string) {
	t.Helper()
	cmd := c("barrier", "insert", name, "--component", component, "--timeout=2m")
	cmd.Stdin = strings.NewReader(lines)
	succeed(t, cmd)
}

func (c client) take(t *testing.T, name string) *process {
	t.Helper()
	return start(t, "the take", c("barrier", "take", name, "-n", "2", "--json"))
}

func (p *process) tookTheJoin() {
	p.t.Helper()
	contains(p.t, p.exits(0, patience), `"key":"a","values":[[0.5,1.5],"cat"]}`, `"key":"b","values":[[2.5,3.5],"dog"]}`)
}

// join is the main job, from start to end.
func (c client) join(t *testing.T) {
	t.Helper()
	const name = "pairs"
	c.beginJoin(t, name)
	c.finishJoin(t, name)
	c.take(t, name).tookTheJoin()
}
