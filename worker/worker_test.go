package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/worker"
)

func start(t *testing.T, nodes int) (context.Context, *testcluster.Cluster, *client.Client) {
	t.Parallel()
	cluster := testcluster.Start(t, nodes)
	return testcluster.Context(t), cluster, cluster.Client(t)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// join adds a task to the job "j".
func join(t testing.TB, c *client.Client, name string, spec client.JobSpec, tweaks ...func(*worker.Config)) *worker.Task {
	t.Helper()
	config := worker.Config{Job: "j", Spec: spec, Task: client.TaskSpec{Name: name}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	for _, tweak := range tweaks {
		tweak(&config)
	}
	task, err := worker.Join(testcluster.Context(t), c, config)
	check(t, err)
	t.Cleanup(func() { _ = task.Close() })
	return task
}

func next(t testing.TB, task *worker.Task) *worker.Generation {
	t.Helper()
	g, err := task.Next(testcluster.Context(t))
	check(t, err)
	return g
}

func expectEnd(t *testing.T, ctx context.Context, kind error, phrase string) { //nolint:revive // ctx is the subject
	t.Helper()
	testcluster.Until(t, "the context ends", func() bool { return ctx.Err() != nil })
	if cause := context.Cause(ctx); !errors.Is(cause, kind) || !strings.Contains(cause.Error(), phrase) {
		t.Fatalf("the cause is %q; want %q, with %q", cause, kind, phrase)
	}
}

func TestMembersGetOneRosterAndShareAStore(t *testing.T) {
	ctx, _, c := start(t, 1)
	var members errgroup.Group
	seen := make([]string, 3)
	for range seen {
		task := join(t, c, "", client.JobSpec{MinSize: len(seen)})
		members.Go(func() error {
			return task.Run(ctx, func(ctx context.Context, g *worker.Generation) error {
				roster, rosterErr := g.Roster(ctx)
				_, addErr := g.Store().Add(ctx, "sum", int64(g.World.Rank+1))
				_, syncErr := g.Sync(ctx, "added")
				sum, getErr := g.Store().Get(ctx, "sum")
				for _, member := range roster.Members {
					seen[g.World.Rank] += member.Name + " "
				}
				seen[g.World.Rank] += string(sum)
				return errors.Join(rosterErr, addErr, syncErr, getErr)
			})
		})
	}
	check(t, members.Wait())
	if seen[0] != seen[1] || seen[0] != seen[2] || len(strings.Fields(seen[0])) != 4 || !strings.HasSuffix(seen[0], " 6") {
		t.Fatalf("the members saw %q", seen)
	}
}

func TestContextsEndWithTheirCause(t *testing.T) {
	ctx, _, c := start(t, 1)
	spec := client.JobSpec{MinSize: 2}
	a, b, spare := join(t, c, "a", spec), join(t, c, "b", spec), join(t, c, "c", spec)
	first, evicted := next(t, a), next(t, b)
	check(t, a.Job().Evict(ctx, "b", "a bad cable"))
	expectEnd(t, first.Context(), client.ErrStaleGeneration, `"b"`)
	expectEnd(t, evicted.Context(), client.ErrEvicted, "a bad cable")

	second := next(t, a)
	check(t, next(t, spare).ReportError(ctx, "NaN"))
	expectEnd(t, second.Context(), client.ErrReported, "NaN")

	check(t, spare.Close())
	expectEnd(t, spare.Context(), worker.ErrClosed, "")
	check(t, a.Job().Abort(ctx, "out of budget"))
	expectEnd(t, a.Context(), client.ErrJobEnded, "out of budget")
	if _, err := a.Next(ctx); !errors.Is(err, client.ErrJobEnded) || errors.Is(err, worker.ErrSucceeded) {
		t.Fatalf("Next gave %v", err)
	}
}

func TestDeletingAJobEndsItsTasks(t *testing.T) {
	ctx, _, c := start(t, 1)
	task := join(t, c, "a", client.JobSpec{MinSize: 1})
	g := next(t, task)
	check(t, task.Job().Delete(ctx, client.DeleteJobOptions{Force: true}))
	expectEnd(t, g.Context(), client.ErrNotFound, `"j"`)
}

func TestRunSpendsRestartsOnItsOwnErrors(t *testing.T) {
	ctx, _, c := start(t, 1)
	runs := 0
	err := join(t, c, "a", client.JobSpec{MinSize: 1, MaxRestarts: 2}).Run(ctx, func(context.Context, *worker.Generation) error {
		runs++
		return fmt.Errorf("error %d", runs)
	})
	if runs != 3 || !errors.Is(err, client.ErrJobEnded) || !strings.Contains(err.Error(), "error 3") {
		t.Fatalf("%d runs ended with %v", runs, err)
	}
}

func TestADrainingTaskKeepsItsGenerationUntilItCloses(t *testing.T) {
	ctx, _, c := start(t, 1)
	spec := client.JobSpec{MinSize: 2}
	a, b := join(t, c, "a", spec), join(t, c, "b", spec)
	leaving, staying := next(t, a), next(t, b)
	check(t, a.Drain(ctx))
	<-staying.Draining()
	check(t, leaving.Store().JobWide().Set(ctx, "checkpoint", nil))
	check(t, staying.Context().Err())
	check(t, a.Close())
	expectEnd(t, staying.Context(), client.ErrStaleGeneration, `"a"`)
}

func TestAStepEndsWithTheTaskThatOwnsIt(t *testing.T) {
	ctx, _, c := start(t, 1)
	spec := client.JobSpec{MinSize: 2}
	owner, other := join(t, c, "a", spec), join(t, c, "b", spec)
	next(t, other)
	check(t, c.AddFunction(ctx, "f", []client.GraphNode{{Name: "n"}}))
	step, err := c.StartStep(ctx, "s", "f", client.GraphOptions{Owner: owner.Remote()})
	check(t, err)
	check(t, second(step.Info(ctx)))
	check(t, owner.Close())
	testcluster.Until(t, "the step is gone", func() bool { return errors.Is(second(step.Info(ctx)), client.ErrNotFound) })
}

// https://github.com/tensorflow/tensorflow/issues/58434
func TestATaskThatLeavesEarlyFailsNobody(t *testing.T) {
	ctx, _, c := start(t, 1)
	spec := client.JobSpec{MinSize: 3}
	left, finished, slow := join(t, c, "a", spec), join(t, c, "b", spec), join(t, c, "c", spec)
	g := next(t, slow)
	check(t, errors.Join(left.Leave(ctx), left.Close(), next(t, finished).Finish(ctx), finished.Close()))
	for want := uint64(1); want <= 2; want++ {
		if round, err := g.Sync(ctx, "alone"); err != nil || round != want {
			t.Fatalf("round %d, want %d: %v", round, want, err)
		}
	}
	check(t, g.Finish(ctx))
	expectEnd(t, slow.Context(), worker.ErrSucceeded, "")
}

func second[T any](_ T, err error) error { return err }
