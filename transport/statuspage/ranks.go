package statuspage

import (
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/plain"
)

// mark is what a cell of the grid says of its task. The troubles come last, and the worst of all.
type mark int

const (
	running mark = iota
	waiting
	finished
	left
	stopped
	draining
	elsewhere
	missing
	suspected
	failed
	dead
)

// String returns the mark's class in the style sheet.
func (m mark) String() string {
	return [...]string{"running", "waiting", "finished", "left", "stopped", "draining", "elsewhere", "missing", "suspected", "failed", "dead"}[m]
}

// Words returns the mark as the legend has it.
func (m mark) Words() string {
	if m == elsewhere {
		return "waiting elsewhere"
	}
	return m.String()
}

// Trouble reports whether the task may be holding others up.
func (m mark) Trouble() bool { return m >= draining }

type task struct {
	*pb.Task
	Mark mark
	// Unreached are those of its processes that have not spoken to their gateway, while others have.
	Unreached []int64
	// GatewayWait is the first thing that one of its processes waits for there.
	GatewayWait string
}

// Rank is -1 for a task that is not a member.
func (t *task) Rank() int64 {
	if t.Placement == nil {
		return -1
	}
	return t.Placement.GetWorld().GetRank()
}

// classify marks the tasks. Where two groups wait for each other, the fuller sync point is taken to be
// the right one.
func (j *job) classify() {
	late := map[string]mark{}
	for i, p := range slices.Backward(j.Points) {
		for _, party := range p.Missing {
			switch {
			case !lasting(p.Age):
			case len(party.WaitingAt) == 0:
				late[party.Id] = missing
			case i == 0:
				late[party.Id] = elsewhere
			}
		}
	}
	stalled := slices.ContainsFunc(j.GatewayWaits(), func(w *activity.SharedWait) bool { return w.Age >= wire.Patience })
	culprits := j.culprits()
	for _, t := range j.tasks {
		j.noteProcesses(t)
		if stalled && len(t.Unreached) > 0 {
			late[t.Name] = missing
		}
		switch t.Mark = t.mark(late[t.Name]); {
		case culprits[t.Name]:
			t.Mark = failed
		case t.Mark == dead || t.Mark == suspected || t.Placement == nil && !ended(j.Job):
		case ended(j.Job) || j.State != pb.JobState_JOB_STATE_RUNNING && t.Mark != left:
			t.Mark = stopped
		}
	}
}

// maxProcesses bounds the jobs whose processes are looked at one by one. A task may declare thousands.
const maxProcesses = 200_000

func (j *job) noteProcesses(t *task) {
	if len(j.reports) == 0 || t.Placement == nil || t.State != pb.TaskState_TASK_STATE_ALIVE || t.Placement.World.GetProcesses() > maxProcesses {
		return
	}
	for i := range t.Spec.GetProcesses() {
		rank := t.Placement.GetWorld().GetFirstProcess() + i
		if report := j.reports[int(rank)]; !report.Reached {
			t.Unreached = append(t.Unreached, rank)
		} else if len(report.Waiting) > 0 && t.GatewayWait == "" {
			t.GatewayWait = report.Waiting[0].String()
		}
	}
}

func (t *task) mark(late mark) mark {
	switch {
	case t.State == pb.TaskState_TASK_STATE_DEAD || t.State == pb.TaskState_TASK_STATE_FENCED:
		return dead
	case t.State == pb.TaskState_TASK_STATE_LEFT:
		return left
	case t.Suspected:
		return suspected
	case t.State == pb.TaskState_TASK_STATE_FINISHED:
		return finished
	case late != running:
		return late
	case t.State == pb.TaskState_TASK_STATE_DRAINING:
		return draining
	case len(t.WaitingAt) > 0 || t.GatewayWait != "" || t.Placement == nil:
		return waiting
	}
	return running
}

// Unreached returns the processes that have not spoken to their gateway, while others have.
func (j *job) Unreached() (ranks []int64) {
	for _, t := range j.tasks {
		ranks = append(ranks, t.Unreached...)
	}
	return ranks
}

// tally is an entry of the legend.
type tally struct {
	Mark  mark
	Ranks []int64
}

// Legend groups the members by their marks.
func (j *job) Legend() []tally {
	legend := make([]tally, dead+1)
	for _, t := range j.tasks[:j.members] {
		legend[t.Mark] = tally{t.Mark, append(legend[t.Mark].Ranks, t.Rank())}
	}
	return slices.DeleteFunc(legend, func(t tally) bool { return len(t.Ranks) == 0 })
}

// Unranked counts the live tasks that are not members: joiners, or spares.
func (j *job) Unranked() (count int) {
	for _, t := range j.tasks[j.members:] {
		if t.State == pb.TaskState_TASK_STATE_ALIVE || t.State == pb.TaskState_TASK_STATE_DRAINING {
			count++
		}
	}
	return count
}

// Grids up to these sizes have numbered tiles, and large marks.
const maxTiles, maxLargeMarks = 128, 2048

// Grid draws a cell for each member, and for each place that a forming job has filled or still lacks.
// It is not a template, which would take ten times as long.
func (j *job) Grid() template.HTML {
	var cells strings.Builder
	count := int64(0)
	tiles := max(j.Size, j.Spec.GetMinSize()) <= maxTiles
	for _, t := range j.tasks[:j.members] {
		// The script takes a cell's rank from its position, so a rank whose task is forgotten keeps its place.
		for ; count < min(t.Rank(), maxTasks); count++ {
			cells.WriteString(`<i class="vacant"></i>`)
		}
		title := html.EscapeString(fmt.Sprintf("rank %d: %s, %s", t.Rank(), plain.Text(t.Name), t.Mark.Words()))
		switch count++; {
		case tiles:
			link := html.EscapeString(query{Job: j.Name, Rank: t.Rank()}.link())
			fmt.Fprintf(&cells, `<a class="%s" href="%s#tasks" title="%s">%d</a>`, t.Mark, link, title, t.Rank())
		case t.Mark.Trouble():
			fmt.Fprintf(&cells, `<i class="%s" title="%s"></i>`, t.Mark, title)
		default:
			cells.WriteString(`<i class="` + t.Mark.String() + `"></i>`)
		}
	}
	link := ` data-link="` + html.EscapeString(jobLink(j.Name)) + `"`
	if j.members == 0 && j.State == pb.JobState_JOB_STATE_FORMING {
		joined := min(j.Live, maxTasks)
		count, link = max(joined, min(j.Spec.GetMinSize(), overviewTasks)), ""
		cells.WriteString(strings.Repeat(`<i class="waiting"></i>`, int(joined)) + strings.Repeat(`<i class="vacant"></i>`, int(count-joined)))
	}
	size := "dots"
	switch {
	case count == 0:
		return ""
	case tiles:
		size = "tiles"
	case count <= maxLargeMarks:
		size = "marks"
	}
	return template.HTML(`<div class="grid ` + size + `"` + link + `>` + cells.String() + `</div>`) //nolint:gosec // names are escaped above
}

// Rows returns a page of the table of tasks: from a rank on, or with the troubled ones first.
func (j *job) Rows(from int64) section[*task] {
	tasks := j.tasks
	if from >= 0 {
		first, _ := slices.BinarySearchFunc(tasks[:j.members], from, func(t *task, rank int64) int { return int(t.Rank() - rank) })
		tasks = tasks[first:]
	} else {
		weight := func(t *task) int {
			if t.Mark.Trouble() && t.Placement != nil {
				return int(t.Mark)
			}
			return 0
		}
		tasks = slices.SortedStableFunc(slices.Values(tasks), func(a, b *task) int { return weight(b) - weight(a) })
	}
	rows := section[*task]{Items: tasks[:min(len(tasks), pageRows)], Count: len(j.tasks), Partial: j.Truncated}
	switch {
	case len(tasks) <= pageRows:
	case from < 0 && j.members > 0:
		rows.More = query{Job: j.Name}.link() + "#tasks"
	case tasks[pageRows].Placement != nil:
		rows.More = query{Job: j.Name, Rank: tasks[pageRows].Rank()}.link() + "#tasks"
	}
	return rows
}
