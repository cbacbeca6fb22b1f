package launcher

import (
	"context"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/worker"
)

// Service starts something that a generation's processes need, such as a gateway. No member starts
// its processes until the services of all have returned. The context bounds only the start.
type Service func(ctx context.Context, member Member) (Running, error)

// Member is a task in a generation.
type Member struct {
	*worker.Generation
	Client *client.Client
	// Address is the host at which peers reach the task.
	Address string
	// Processes is how many it runs.
	Processes              int
	Recoverable, InProcess bool
}

// Running is a service that has started.
type Running interface {
	// Env returns variables for a process, which win over the launcher's.
	Env(Process) []string
	// Watch follows the processes until ctx ends, which is when they or their generation do.
	Watch(ctx context.Context, processes Processes)
	// Busy reports whether other tasks' processes are using the service.
	Busy() bool
	// Close is called once the processes are gone, and the generation is over for this task.
	Close()
}

// Processes are a task's in one generation.
type Processes interface {
	// Ranks returns that of each process ID, for the copies of the command and all that they started.
	Ranks() map[int]int
	// Failing reports whether a rank has just raised an exception.
	Failing(rank int) bool
	// LastCommit changes with each step that they commit in process.
	LastCommit() time.Time
}
