//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/client"
)

// untilReleased is a script that says where it runs, and ends when the test releases the job.
const untilReleased = `echo "up generation=$DFNODE_GENERATION rank=$RANK world=$WORLD_SIZE restarts=$TORCHELASTIC_RESTART_COUNT pid=$$"
while [ ! -e "$DIR/release" ]; do sleep 0.1; done
`

// launchedJob is a job whose tasks are launchers of shell scripts, which share the directory $DIR.
type launchedJob struct {
	*client.Job
	u     user
	dir   string
	flags []string
}

func (u user) launchedJob(flags ...string) *launchedJob {
	u.t.Helper()
	var endpoints string
	for _, entry := range u.env {
		if value, found := strings.CutPrefix(entry, "DFNODE_ENDPOINTS="); found {
			endpoints = value
		}
	}
	c, err := client.New(strings.Split(endpoints, ","))
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = c.Close() })
	dir, name := u.t.TempDir(), fmt.Sprintf("%s/%d", u.t.Name(), shared.barriers.Add(1))
	// A launcher that is killed cannot remove its temporary files.
	return &launchedJob{c.Job(name), u.with("DIR="+dir, "TMPDIR="+dir), dir, append([]string{"run", "--job", name}, flags...)}
}

// launch returns once the task has joined, so tasks join in the order of the calls.
func (j *launchedJob) launch(name, script string, flags ...string) *command {
	j.u.t.Helper()
	c := j.u.run(slices.Concat(j.flags, flags, []string{"--task", name, "--", "sh", "-c", script})...)
	until(j.u.t, name+" to join", func() bool { return j.task(name).State != "" })
	return c
}

func (j *launchedJob) task(name string) client.TaskInfo {
	for task, err := range j.Tasks(j.u.t.Context()) {
		if err == nil && task.Name == name {
			return task
		}
	}
	return client.TaskInfo{}
}

func (j *launchedJob) touch(name string) {
	j.u.t.Helper()
	if err := os.WriteFile(filepath.Join(j.dir, name), nil, 0o600); err != nil {
		j.u.t.Fatal(err)
	}
}

// succeeds releases the job, and expects the launchers to exit with 0.
func (j *launchedJob) succeeds(launchers ...*command) {
	j.u.t.Helper()
	j.touch("release")
	for _, launcher := range launchers {
		launcher.ok()
	}
}

func (j *launchedJob) events(kind client.JobEventKind) []client.JobEvent {
	j.u.t.Helper()
	events, err := j.Events(j.u.t.Context())
	if err != nil {
		j.u.t.Fatal(err)
	}
	return slices.DeleteFunc(events, func(event client.JobEvent) bool { return event.Kind != kind })
}

// evictions lists who was evicted, and by whom.
func (j *launchedJob) evictions() string {
	j.u.t.Helper()
	var all []string
	for _, event := range j.events("task_evicted") {
		all = append(all, event.Task+" by "+event.Accuser)
	}
	return strings.Join(all, ", ")
}

// up waits for the nth start of a script, counting from 1, and returns what it said.
func (c *command) up(nth int) map[string]int {
	c.t.Helper()
	var starts []string
	until(c.t, fmt.Sprintf("start %d of %.150q", nth, c.Args[1:]), func() bool {
		starts = slices.DeleteFunc(slices.Collect(strings.Lines(c.stdout.String())), func(line string) bool { return !strings.HasPrefix(line, "up ") })
		return len(starts) >= nth
	})
	said := map[string]int{}
	for _, field := range strings.Fields(starts[nth-1])[1:] {
		name, value, _ := strings.Cut(field, "=")
		said[name], _ = strconv.Atoi(value)
	}
	return said
}
