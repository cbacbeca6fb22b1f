//go:build unix

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/worker"
)

// isAbove demands a leap, since a lost cluster may have issued any number of tokens after its backup.
func isAbove(t *testing.T, token, earlier string) {
	t.Helper()
	got, _ := strconv.ParseUint(token, 10, 64)
	floor, err := strconv.ParseUint(earlier, 10, 64)
	if err != nil || got < floor+1000 || got >= 1<<53 {
		t.Errorf("the token %s follows %s", token, earlier)
	}
}

func TestDrillRestore(t *testing.T) {
	t.Parallel()
	o, file := newOperator(t, 3), filepath.Join(t.TempDir(), "backup")
	follower := o.at(o.byRole()[1].Address)
	name := o.create("int32")
	o.insert(name, 0, "leased", "taken later").ok()
	lease := o.barrier("take", name, "-n1", "--lease=1h").column("lease")
	o.kv("set", "k", "old")
	task, err := worker.Join(o.ctx, o.Client(t), worker.Config{Job: "train", Spec: client.JobSpec{MinSize: 1}, HeartbeatsOnly: true})
	o.must(err)
	defer task.Close()
	generation, err := task.Next(o.ctx)
	o.must(err)

	contains(t, follower.run("snapshot", "save", file).ok(), "1 barrier, 2 jobs")
	contains(t, o.run("snapshot", "inspect", file).ok(), "1 barrier, 2 jobs", "correct")
	if stat, err := os.Stat(file); err != nil || stat.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", stat, err)
	}

	o.barrier("take", name, "-n1").ok()
	o.kv("set", "k", "new")
	waiting := o.barrier("take", name, "-n1")
	o.await(name, "waiting", "1")
	woken := o.awaitValue("k", "old")
	o.refusesBadRestores(file)
	follower.json("snapshot", "restore", "--force", file).ok()

	o.must(<-woken)
	waiting.fails(7, "UNAVAILABLE", "restored")
	if <-task.Context().Done(); !errors.Is(context.Cause(task.Context()), client.ErrEvicted) {
		t.Errorf("the task ended with %v", context.Cause(task.Context()))
	}
	o.barrier("ack", name, lease).fails(5, "FAILED_PRECONDITION", "no lease")
	o.replicasAgree()

	// The same file, in this cluster and then in two new ones, gives ever higher tokens.
	lastGeneration := fmt.Sprint(generation.Generation)
	for i := range 3 {
		if i > 0 {
			o = newOperator(t, 1)
			saved, err := os.ReadFile(file)
			o.must(err)
			o.piping(bytes.NewReader(saved)).json("snapshot", "restore").ok()
		}
		taken := o.barrier("take", name, "-n2", "--lease=1h")
		equal(t, taken.column("key"), "leased taken later")
		next := parseRows(t, taken.ok())[0]["lease"]
		joined, err := o.client.Job("train").Join(o.ctx, client.TaskSpec{Name: "again"}, client.JobSpec{MinSize: 1})
		o.must(err)
		placement, err := joined.Placement(o.ctx, 0)
		o.must(err)
		isAbove(t, fmt.Sprint(next), lease)
		isAbove(t, fmt.Sprint(placement.Generation), lastGeneration)
		lease, lastGeneration = fmt.Sprint(next), fmt.Sprint(placement.Generation)
	}
}

// awaitValue reports when a watch of the key's job has been woken, and the key then has a value.
func (o operator) awaitValue(key, want string) <-chan error {
	job, watching, woken := o.Client(o.t).Job("drill"), make(chan struct{}), make(chan error, 1)
	go func() {
		begun := sync.OnceFunc(func() { close(watching) })
		for _, err := range job.Watch(o.ctx) {
			value, getErr := job.Store(0).Get(o.ctx, key)
			if begun(); errors.Join(err, getErr) != nil || string(value) == want {
				woken <- errors.Join(err, getErr)
				return
			}
		}
	}()
	<-watching
	return woken
}

func (o operator) refusesBadRestores(file string) {
	good, err := os.ReadFile(file)
	o.must(err)
	flipped := slices.Clone(good)
	flipped[len(flipped)-50] ^= 1
	o.must(os.WriteFile(file+".bad", flipped, 0o600))
	o.json("snapshot", "restore", file).fails(1, "FAILED_PRECONDITION", "holds data", "--force")
	o.json("snapshot", "inspect", file+".bad").fails(2, "INVALID_ARGUMENT", "damaged")
	o.json("snapshot", "restore", "--force", file+".bad").fails(2, "INVALID_ARGUMENT", "damaged")
	// Only the leader can check what comes through a pipe.
	o.piping(bytes.NewReader(flipped)).json("snapshot", "restore", "--force").fails(2, "INVALID_ARGUMENT", "damaged")
	o.feeding("{}").json("snapshot", "restore", "--force").fails(2, "INVALID_ARGUMENT", "not a dfnode backup")
	equal(o.t, o.kv("get", "k"), "new")
}

func TestALeaderKilledDuringARestoreLeavesEveryReplicaAsItWas(t *testing.T) {
	t.Parallel()
	o := newOperator(t, 3, "--snapshot-bytes=1MiB")
	store := o.client.Job("drill").Store(0)
	for i := range 6 {
		o.must(store.Set(o.ctx, fmt.Sprint(i), bytes.Repeat([]byte{byte(i)}, 1<<20)))
	}
	saved := []byte(o.run("snapshot", "save", "-").ok())
	o.kv("set", "later", "kept")
	nodes := o.byRole()
	applied := func() uint64 {
		status, err := o.client.Status(o.ctx)
		o.must(err)
		return status.Nodes[slices.Index(o.Nodes, nodes[1])].AppliedIndex
	}
	before := applied()
	piped, pipe := o.pipe()
	restore := piped.json("snapshot", "restore", "--force")
	_, err := pipe.Write(saved[:len(saved)-1000])
	o.must(err)
	until(t, "pieces to be replicated", func() bool { return applied() >= before+5 })
	nodes[0].Kill()
	_, _ = pipe.Write(saved[len(saved)-1000:]) // the command may have ended
	o.must(pipe.Close())
	if code := restore.exitCode(); code != 6 && code != 7 {
		t.Errorf("the restore exits with %d: %s", code, &restore.stderr)
	}
	o.must(nodes[0].Start())
	equal(t, o.kv("get", "later"), "kept")
	o.replicasAgree()

	nodes = o.byRole()
	nodes[1].Kill()
	o.piping(bytes.NewReader(saved)).json("snapshot", "restore", "--force").ok()
	o.must(nodes[1].Start())
	if keys, err := store.Len(o.ctx); err != nil || keys != 6 {
		t.Errorf("the store has %d keys: %v", keys, err)
	}
	o.replicasAgree()
}

func TestAFailedSaveKeepsTheEarlierFile(t *testing.T) {
	u, _ := loneUser(t)
	file := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(file, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	u.json("snapshot", "save", file, fmt.Sprint("--timeout=", 300*time.Millisecond)).fails(6, "UNAVAILABLE", "cannot reach any node")
	u.json("snapshot", "save", filepath.Join(file, "under")).fails(2, "INVALID_ARGUMENT", "not a directory")
	kept, _ := os.ReadFile(file)
	left, _ := os.ReadDir(filepath.Dir(file))
	equal(t, fmt.Sprint(string(kept), len(left)), "earlier1")
}
