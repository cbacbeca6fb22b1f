package localcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/security/trust"
)

const probeTimeout = 3 * time.Second

// Node is one member, whose process may come and go. Its fields never change.
type Node struct {
	ID string
	// Address serves clients, and HTTPAddress /livez and /readyz.
	Address, HTTPAddress string
	DataDir              string
	// LogPath holds the output of all its runs.
	LogPath string
	// Credentials are an admin's, if the node uses TLS.
	Credentials client.Credentials

	env []string

	mu      sync.Mutex
	argv    []string
	current *process // the last one started
	paused  bool
}

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Process returns another program as a Node with no address and no data, to be started, paused and
// killed in the same way. It should exit when its standard input ends.
func Process(id, logPath string, argv, env []string) *Node {
	return &Node{ID: id, LogPath: logPath, argv: argv, env: env}
}

// Binary returns the program that Start runs.
func (n *Node) Binary() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.argv[0]
}

// SetBinary changes the program from the next Start on.
func (n *Node) SetBinary(path string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.argv[0] = path
}

// Start launches the node with the same arguments as ever. It does not wait for it to be ready.
func (n *Node) Start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current != nil && n.current.running() {
		return fmt.Errorf("node %s is running already", n.ID)
	}
	log, err := os.OpenFile(n.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.argv[0], n.argv[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, ownProcessGroup()
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DFNODE_") }), n.env...)
	// The node exits when this pipe closes, which it does however this process ends.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd: cmd, done: make(chan struct{})}
	n.current, n.paused = p, false
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(p.done)
	}()
	return nil
}

func (n *Node) process() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current
}

// PID returns the ID of the process started last.
func (n *Node) PID() int { return n.process().cmd.Process.Pid }

// Running reports whether the node has a process, if only a paused one.
func (n *Node) Running() bool {
	p := n.process()
	return p != nil && p.running()
}

// Wait waits for the process started last to end, and says how it did.
func (n *Node) Wait(ctx context.Context) (*os.ProcessState, error) {
	p := n.process()
	select {
	case <-p.done:
		return p.cmd.ProcessState, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Kill is kill -9, and returns once the process is gone. It does nothing to a node that is not running.
func (n *Node) Kill() {
	if p := n.process(); p != nil {
		_ = p.cmd.Process.Kill() // fails only if it has ended
		<-p.done
	}
}

// Stop sends a running node SIGTERM, and fails unless it exits cleanly. When ctx ends, it kills the node.
func (n *Node) Stop(ctx context.Context) error {
	if !n.Running() {
		return nil
	}
	defer n.Kill()
	if err := n.process().cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	_ = n.Resume() // fails only if it has ended
	state, err := n.Wait(ctx)
	if err != nil {
		return fmt.Errorf("node %s did not stop: %w", n.ID, err)
	}
	if !state.Success() {
		return n.checkRunning()
	}
	return nil
}

// Pause freezes the process: its sockets stay open, and nothing answers.
func (n *Node) Pause() error { return n.setPaused(true) }

// Resume undoes Pause.
func (n *Node) Resume() error { return n.setPaused(false) }

func (n *Node) setPaused(paused bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := freeze(n.current.cmd.Process, paused); err != nil {
		return fmt.Errorf("node %s: %w", n.ID, err)
	}
	n.paused = paused
	return nil
}

// Wipe kills the node and deletes its data directory.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir)
}

// WaitReady waits until the node reaches a quorum. It fails at once if the node is not running.
func (n *Node) WaitReady(ctx context.Context) error {
	return (&Cluster{Nodes: []*Node{n}}).WaitReady(ctx)
}

// LogTail returns the last lines that the node wrote, from its last 64 KiB.
func (n *Node) LogTail(lines int) string {
	log, err := os.Open(n.LogPath)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	_, _ = log.Seek(-64<<10, io.SeekEnd) // a shorter log is read from its start
	text, _ := io.ReadAll(log)
	all := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}

func (n *Node) active() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.current.running() && !n.paused
}

func (n *Node) checkRunning() error {
	if p := n.process(); !p.running() {
		return fmt.Errorf("node %s ended (%v): %s", n.ID, p.cmd.ProcessState, n.LogTail(1))
	}
	return nil
}

// Get requests a path from the node's HTTP port, as an admin.
func (n *Node) Get(ctx context.Context, path string) (*http.Response, error) {
	config, err := trust.Paths(n.Credentials).TLSConfig()
	if err != nil {
		return nil, err
	}
	scheme := "http://"
	if config != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+n.HTTPAddress+path, nil)
	if err != nil {
		return nil, err
	}
	return (&http.Transport{DisableKeepAlives: true, TLSClientConfig: config}).RoundTrip(request)
}

func (n *Node) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	response, err := n.Get(ctx, "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
