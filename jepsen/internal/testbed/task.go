package testbed

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/jepsen/internal/proxy"
)

// taskPorts are used in turn. They are held for the whole run, since nodes go on gossiping to the dead.
const taskPorts = 16

const taskPrefix = "task-"

var buildTask = sync.OnceValues(func() (string, error) { return scratch.Build("./jepsen/internal/task", Tag) })

// Task is a process that runs the command in jepsen/internal/task, as a host of its own.
type Task struct {
	*localcluster.Node
	way          *proxy.Proxy
	settingsPath string
}

// IsTask reports whether a host is a Task.
func IsTask(host string) bool { return strings.HasPrefix(host, taskPrefix) }

// StartTask adds a task to a job that exists. Its ID is its name there.
func (b *Testbed) StartTask(job, suffix string, gossips bool) (*Task, error) {
	name := taskPrefix + job + suffix
	way, err := b.Network.Attach(name)
	if err != nil {
		return nil, err
	}
	argv := []string{b.taskBinary, "--endpoints", strings.Join(Endpoints(b.Nodes), ","), "--job", job, "--name", name}
	if gossips {
		address := netip.AddrPortFrom(loopback, uint16(b.firstTaskPort+int(b.tasksStarted.Add(1))%taskPorts)).String()
		b.Network.Serve(name, Gossip, address)
		argv = append(argv, "--gossip", address)
	}
	t := &Task{way: way, settingsPath: filepath.Join(b.Dir, name+".settings")}
	t.Node = localcluster.Process(name, filepath.Join(b.Dir, name+".log"), argv, []string{control.Variable + "=" + t.settingsPath, "DFNODE_TLS_DIR=" + b.nextWriter().Dir})
	if err = way.Settings().Write(t.settingsPath); err == nil {
		err = t.Start()
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close kills the task, and leaves its log.
func (t *Task) Close() {
	t.Kill()
	t.way.Close()
	_ = os.Remove(t.settingsPath)
}
