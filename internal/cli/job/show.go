package job

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/cli/syncpoint"
)

func jobShowCommand(a *core.App) *cobra.Command {
	return onJob(a, &cobra.Command{
		Use: "show JOB", Short: "Show a job's tasks and ranks, and who waits for whom",
		Example: "  dfnode job show llm\n  dfnode job show llm --json",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, job *client.Job, _ []string) error {
		info, tasks, err := jobWithTasks(ctx, s, job)
		if err != nil {
			return err
		}
		points, err := listAll(ctx, s, job.SyncPoints)
		if err != nil {
			return err
		}
		slices.SortStableFunc(tasks, func(a, b client.TaskInfo) int { return cmp.Compare(rankOrLast(a), rankOrLast(b)) })
		processes, err := jobProcesses(ctx, s, info, tasks)
		if err != nil {
			return err
		}
		if a.Out.JSON {
			a.Out.Object(newJobDetailJSON(info, tasks, points, processes))
			return nil
		}
		printJob(a, info)
		printGoodput(a, info.Goodput)
		printTasks(a, tasks)
		printProcesses(a, processes)
		for _, point := range points {
			fmt.Fprintf(a.Out, "\nAt sync point %s for %v, %s\n", core.Label(point.Name), core.Age(point.Age), syncpoint.Standing(point))
		}
		return nil
	})
}

// jobWithTasks reads again if a generation began meanwhile, so that the ranks are those of the one shown.
func jobWithTasks(ctx context.Context, s *core.Session, job *client.Job) (info client.JobInfo, tasks []client.TaskInfo, err error) {
	for listed := false; ; listed = true {
		call, cancel := s.Call(ctx)
		latest, err := job.Info(call)
		cancel()
		if err != nil || listed && latest.Generation == info.Generation {
			return latest, tasks, err
		}
		info = latest
		if tasks, err = listAll(ctx, s, job.Tasks); err != nil {
			return info, nil, err
		}
	}
}

func listAll[Item any](ctx context.Context, s *core.Session, items func(context.Context) iter.Seq2[Item, error]) (all []Item, err error) {
	err = core.Each(ctx, s.CallLimit, items, func(item Item) error {
		all = append(all, item)
		return nil
	})
	return all, err
}

func rankOrLast(t client.TaskInfo) int {
	if t.Placement == nil {
		return math.MaxInt
	}
	return t.Placement.World.Rank
}

func jobSize(spec client.JobSpec) string {
	if spec.MinSize == spec.MaxSize {
		return fmt.Sprint(spec.MinSize)
	}
	return fmt.Sprint(spec.MinSize, ":", spec.MaxSize)
}

func restarts(info client.JobInfo) string {
	return fmt.Sprint(info.Restarts, " of ", info.Spec.MaxRestarts)
}

func printJob(a *core.App, info client.JobInfo) {
	table := a.Out.Table()
	table.Cells("name", core.Label(info.Name))
	table.Cells("state", info.State)
	if info.Reason != "" {
		table.Cells("reason", core.Printable(info.Reason))
	}
	if info.State != client.JobIdle {
		table.Cells("generation", info.Generation)
		table.Cells("size", jobSize(info.Spec))
		table.Cells("live tasks", info.Live)
		table.Cells("restarts", restarts(info))
	}
	table.Cells("memory", core.Size(info.Bytes))
	if f := info.Failure; f != nil {
		table.Cells("last failure", fmt.Sprintf("rank %d of task %s on %s, exit status %d", f.Rank, core.Label(f.Task), core.Label(f.Host), f.ExitStatus))
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
	printStderr(a, info.Failure)
}

func printTasks(a *core.App, tasks []client.TaskInfo) {
	if len(tasks) == 0 {
		return
	}
	fmt.Fprintln(a.Out)
	table := a.Out.Table("RANK", "TASK", "STATE", "HOST", "ADDRESSES", "NOTE")
	for _, t := range tasks {
		rank, note := "-", core.Printable(t.Reason)
		if t.Placement != nil {
			rank = fmt.Sprint(t.Placement.World.Rank)
		}
		if t.Suspected {
			note = "suspected: " + note
		} else if len(t.WaitingAt) > 0 {
			note = "waiting at " + core.Labels(t.WaitingAt)
		}
		table.Cells(rank, core.Label(t.Name), t.State, core.Label(cmp.Or(t.Host, "-")), cmp.Or(core.Labels(t.Addresses), "-"), note)
	}
	_ = table.Flush()
}

type jobJSON struct {
	Name        string          `json:"name"`
	State       client.JobState `json:"state"`
	Reason      string          `json:"reason,omitempty"`
	Generation  uint64          `json:"generation"`
	Size        int             `json:"size"`
	Live        int             `json:"live"`
	MinSize     int             `json:"min_size"`
	MaxSize     int             `json:"max_size"`
	Restarts    int             `json:"restarts"`
	MaxRestarts int             `json:"max_restarts"`
	Bytes       int64           `json:"bytes"`
	Failure     *failureJSON    `json:"failure,omitempty"`
	Goodput     *goodputJSON    `json:"goodput,omitempty"`
}

type failureJSON struct {
	Task       string `json:"task"`
	Host       string `json:"host"`
	Rank       int    `json:"rank"`
	ExitStatus int    `json:"exit_status"`
	Message    string `json:"message,omitempty"`
	Stderr     string `json:"stderr"`
	Generation uint64 `json:"generation,omitempty"`
}

func newJobJSON(info client.JobInfo) jobJSON {
	return jobJSON{
		Name: info.Name, State: info.State, Reason: info.Reason, Generation: info.Generation, Size: info.Size, Live: info.Live,
		MinSize: info.Spec.MinSize, MaxSize: info.Spec.MaxSize, Restarts: info.Restarts, MaxRestarts: info.Spec.MaxRestarts,
		Bytes: info.Bytes, Failure: (*failureJSON)(info.Failure), Goodput: newGoodputJSON(info.Goodput),
	}
}

type jobDetailJSON struct {
	jobJSON
	Tasks      []taskJSON    `json:"tasks"`
	SyncPoints []any         `json:"sync_points"`
	Processes  []processJSON `json:"processes,omitempty"`
}

type taskJSON struct {
	Name      string            `json:"name"`
	Rank      *int              `json:"rank"`
	State     client.TaskState  `json:"state"`
	Reason    string            `json:"reason,omitempty"`
	Suspected bool              `json:"suspected,omitempty"`
	Role      string            `json:"role"`
	Processes int               `json:"processes"`
	Host      string            `json:"host,omitempty"`
	Rack      string            `json:"rack,omitempty"`
	Addresses []string          `json:"addresses,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Devices   []deviceJSON      `json:"devices,omitempty"`
	WaitingAt []string          `json:"waiting_at,omitempty"`
}

type deviceJSON struct {
	Type       string            `json:"type"`
	Index      int               `json:"index"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Name       string            `json:"name"`
}

func newJobDetailJSON(info client.JobInfo, tasks []client.TaskInfo, points []client.SyncPointInfo, processes []processJSON) jobDetailJSON {
	detail := jobDetailJSON{newJobJSON(info), make([]taskJSON, len(tasks)), make([]any, len(points)), processes}
	for i, t := range tasks {
		described := taskJSON{
			Name: t.Name, State: t.State, Reason: t.Reason, Suspected: t.Suspected, Role: t.Role, Processes: t.Processes,
			Host: t.Host, Rack: t.Rack, Addresses: t.Addresses, Labels: t.Labels, WaitingAt: t.WaitingAt,
		}
		if t.Placement != nil {
			described.Rank = &t.Placement.World.Rank
		}
		for _, d := range t.Devices {
			described.Devices = append(described.Devices, deviceJSON(d))
		}
		detail.Tasks[i] = described
	}
	for i, point := range points {
		detail.SyncPoints[i] = syncpoint.SyncJSON(point)
	}
	return detail
}
