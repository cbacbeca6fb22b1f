package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/launch/gateway"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// processJSON is a process of a member, as its gateway last reported it.
type processJSON struct {
	Rank    int        `json:"rank"`
	Reached bool       `json:"reached_gateway"`
	Waiting []waitJSON `json:"waiting_for,omitempty"`
	Task    string     `json:"task"`
	Host    string     `json:"host,omitempty"`
}

type waitJSON struct {
	Kind  string    `json:"kind"`
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
}

// jobProcesses lists the processes of a running job in the order of the tasks, once any has reached
// a gateway. Until then the job may be one that has no use for them.
func jobProcesses(ctx context.Context, s *core.Session, info client.JobInfo, tasks []client.TaskInfo) (processes []processJSON, err error) {
	if info.State != client.JobRunning {
		return nil, nil
	}
	ctx, cancel := s.Call(ctx)
	defer cancel()
	reports, err := gateway.Reports(ctx, s.Job(info.Name).Store(info.Generation))
	if errors.Is(err, client.ErrStaleGeneration) || errors.Is(err, client.ErrJobEnded) {
		return nil, nil
	} else if len(reports) == 0 {
		return nil, err
	}
	for _, task := range tasks {
		if task.Placement == nil || task.State != client.TaskAlive && task.State != client.TaskDraining {
			continue
		}
		for i := range task.Processes {
			rank := task.Placement.World.FirstProcess + i
			process := processJSON{Rank: rank, Reached: reports[rank].Reached, Task: task.Name, Host: task.Host}
			for _, wait := range reports[rank].Waiting {
				process.Waiting = append(process.Waiting, waitJSON(wait))
			}
			processes = append(processes, process)
		}
	}
	return processes, nil
}

func printProcesses(a *core.App, processes []processJSON) {
	if len(processes) == 0 {
		return
	}
	fmt.Fprintln(a.Out)
	table := a.Out.Table("PROCESS", "TASK", "HOST", "GATEWAY", "WAITING FOR")
	for _, p := range processes {
		reached, waits := "not reached", make([]string, len(p.Waiting))
		if p.Reached {
			reached = "reached"
		}
		for i, wait := range p.Waiting {
			waits[i] = fmt.Sprintf("%s (%v)", core.Printable(activity.Wait(wait).String()), max(time.Since(wait.Since), 0).Round(time.Second))
		}
		table.Cells(p.Rank, core.Label(p.Task), core.Label(cmp.Or(p.Host, "-")), reached, cmp.Or(strings.Join(waits, ", "), "-"))
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
}
