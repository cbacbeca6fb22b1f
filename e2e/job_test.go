//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
)

// fresh returns a name that no other test, or run of this one, uses.
func (u user) fresh() string { return fmt.Sprintf("%s/%d", u.t.Name(), shared.barriers.Add(1)) }

// joined returns a job whose tasks have joined, and outlive the test without heartbeats.
func (u user) joined(size int, names ...string) (job string, tasks []*client.Task) {
	u.t.Helper()
	c, err := client.New(shared.cluster.Endpoints())
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = c.Close() })
	job = u.fresh()
	for _, name := range names {
		task, err := c.Job(job).Join(u.t.Context(), client.TaskSpec{Name: name, Host: "h" + name}, client.JobSpec{MinSize: size, LivenessTimeout: time.Hour})
		if err != nil {
			u.t.Fatal(err)
		}
		tasks = append(tasks, task)
	}
	return job, tasks
}

func (u user) ranksShown(job string) string {
	u.t.Helper()
	var shown []string
	for _, task := range parseRows(u.t, u.json("job", "show", job).ok())[0]["tasks"].([]any) {
		fields := task.(map[string]any)
		shown = append(shown, fmt.Sprintf("%v:%v:%v", fields["name"], fields["rank"], fields["state"]))
	}
	return strings.Join(shown, " ")
}

func (u user) awaitArrivals(want string, args ...string) {
	u.t.Helper()
	until(u.t, want+" arrivals", func() bool {
		show := u.json(append([]string{"sync", "--show"}, args...)...)
		return show.exitCode() == 0 && show.column("arrived") == want
	})
}

func TestSyncCountsIDsAndRepeatsRounds(t *testing.T) {
	u := newTimedUser(t)
	name := u.fresh()
	sync := func(id string, more ...string) *command {
		return u.json(append([]string{"sync", name, "--parties=2", "--as", id}, more...)...)
	}
	sync("a", "--timeout", briefly).fails(3, "DEADLINE_EXCEEDED", "1 of 2 parties")
	interrupted := sync("a")
	u.awaitArrivals("1", name)
	interrupted.signal(os.Interrupt).exits(130)

	first := sync("b", "--value=one", "--gather")
	u.awaitArrivals("1", name)
	u.json("sync", name, "--parties=3", "--as=c").fails(1, "FAILED_PRECONDITION", "3 parties", "2 parties")
	equal(t, sync("c", "--value=two").column("round"), "1")
	equal(t, first.column("value"), "one two")
	equal(t, sync("b", "--round=1").column("round"), "1")
	equal(t, sync("a", "--round=1").fails(1, "FAILED_PRECONDITION", `without "a"`)["reason"], "ROUND_OVER")
	next := sync("b")
	equal(t, sync("a").column("round")+next.column("round"), "22")

	u.json("sync", name, "--as=a").fails(2, "INVALID_ARGUMENT", "--parties")
	u.json("sync", name, "--parties=2").fails(2, "INVALID_ARGUMENT", "--as")
	u.json("sync", name, "--parties=0", "--as=a").fails(2, "INVALID_ARGUMENT", "at least 1")
}

func TestKVNeedsNoTask(t *testing.T) {
	u := newTimedUser(t)
	u.json("kv", "get", "k").fails(2, "INVALID_ARGUMENT", "--job")
	u = u.with("DFNODE_JOB=" + u.fresh())
	kv := func(args ...string) *command { return u.json(append([]string{"kv"}, args...)...) }
	waiting := u.run("kv", "get", "id")
	kv("get", "id", "--no-wait").fails(1, "NOT_FOUND", `"id"`)
	kv("get", "id", "--timeout", briefly).fails(3, "DEADLINE_EXCEEDED", `"id"`)
	const binary = "\xff\xfe\x1b[2J\n"
	u.feeding(binary).run("kv", "set", "id").ok()
	equal(t, waiting.ok(), binary)
	equal(t, strings.Contains(u.run("kv", "list").ok(), "\x1b"), false)
	kv("set", "id", "x", "--if-absent").fails(1, "ALREADY_EXISTS")
	kv("add", "id").fails(1, "FAILED_PRECONDITION", "integer")
	kv("add", "n/a", "1.5").fails(2, "INVALID_ARGUMENT", "DELTA")
	equal(t, kv("add", "n/a", "9007199254740993").column("sum"), "9007199254740993")
	kv("cas", "n/b", "", "x").ok()
	kv("cas", "n/b", "", "y").fails(1, "FAILED_PRECONDITION", `holds "x"`)
	kv("append", "n/b", "z").ok()
	equal(t, kv("list", "n/").column("value"), "9007199254740993 xz")
	equal(t, kv("delete", "n/", "--prefix").column("deleted"), "2")
	equal(t, kv("get", "id", "--generation=1").fails(5, "FAILED_PRECONDITION")["reason"], "STALE_GENERATION")
}

func TestJobCommandsShowAndSteerAJob(t *testing.T) {
	u := newUser(t)
	unformed, _ := u.joined(2, "a")
	equal(t, u.ranksShown(unformed), "a:<nil>:alive")
	contains(t, u.run("job", "show", unformed).ok(), "forming", "1 of at least 2 tasks")

	job, _ := u.joined(2, "a", "b", "spare")
	equal(t, u.ranksShown(job), "a:0:alive b:1:alive spare:<nil>:alive")
	equal(t, u.json("job", "list", job).column("state"), "running")
	equal(t, u.json("job", "show", job).column("size"), "2")
	u.json("job", "register-device", job, "b", "simulator").ok()
	contains(t, u.json("job", "show", job).ok(), `"devices":[{"type":"","index":0,"name":"simulator"}]`)
	watch, follow := u.json("job", "watch", job), u.run("job", "events", job, "--follow")
	watch.stdout.await(t, "running")
	waiting := u.with("DFNODE_JOB="+job, "DFNODE_TASK=b").json("sync", "step")
	u.awaitArrivals("1", "step", "--job", job)
	contains(t, u.run("job", "show", job).ok(), "waiting at step", "missing a (rank 0, alive)")

	u.json("job", "evict", job, "nobody").fails(1, "NOT_FOUND", "nobody")
	equal(t, u.json("job", "evict", job, "a", "--reason=bad\x1b[2Jcard").column("task"), "a")
	equal(t, waiting.fails(5, "ABORTED", `task "a" (rank 0) was evicted by an operator`)["reason"], "MEMBER_DIED")
	follow.stdout.await(t, `joined: "spare"; left: "a"`)
	equal(t, strings.Contains(follow.stdout.String(), "\x1b"), false)
	equal(t, u.ranksShown(job), "spare:0:alive b:1:alive a:<nil>:dead")

	u.json("job", "delete", job).fails(1, "FAILED_PRECONDITION", "2 live tasks")
	equal(t, u.json("job", "abort", job, "--reason=enough").column("name"), job)
	equal(t, strings.HasSuffix(watch.column("state"), "aborted"), true)
	equal(t, u.json("job", "events", job).column("kind"), "created formed task_evicted formed aborted")
	equal(t, u.json("job", "delete", job).column("name"), job)
	u.json("job", "show", job).fails(1, "NOT_FOUND")
}

func TestJobEventsShowTheFirstFailure(t *testing.T) {
	u := newUser(t)
	job, tasks := u.joined(1, "a")
	placement, err := tasks[0].Placement(t.Context(), 0)
	if err == nil {
		err = tasks[0].Fail(t.Context(), placement.Generation, client.Failure{ExitStatus: 3, Stderr: "Traceback\nValueError: \xff\x1b[0m\a\n"})
	}
	if err != nil {
		t.Fatal(err)
	}
	contains(t, u.run("job", "events", job).ok(), `rank 0 (task "a" on "ha") failed with exit status 3`, "| Traceback\n", "| ValueError: \ufffd\\a\n")
	contains(t, u.json("job", "events", job).ok(), `"host":"ha","rank":0,"exit_status":3`)
}
