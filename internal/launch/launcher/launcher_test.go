package launcher

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/worker"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// joined returns a launcher whose task is in a job of two, which is named after the test.
func joined(t *testing.T, c *client.Client) (l *launcher, dismiss func()) {
	t.Helper()
	l = &launcher{Config: Config{Client: c, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Worker: worker.Config{
		Job: t.Name(), Spec: client.JobSpec{MinSize: 2, MaxRestarts: 1, LivenessTimeout: time.Hour}, HeartbeatsOnly: true,
	}}}
	ctx, cancel := context.WithCancelCause(testcluster.Context(t))
	task, err := worker.Join(ctx, c, l.Worker)
	check(t, err)
	t.Cleanup(func() { _ = task.Close() })
	l.ctx, l.task = ctx, task
	return l, func() { cancel(dismissal{syscall.SIGTERM}) }
}

func succeed(l *launcher, g *worker.Generation) {
	a := &attempt{launcher: l, Member: Member{Generation: g}}
	a.copies = a.startCopies(nil)
	<-a.copies.ended
	a.conclude()
}

func TestALauncherWhoseNewsIsLate(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	l, dismiss := joined(t, c)
	unanswered, cancel := context.WithCancel(t.Context())
	cancel()
	if got := l.awaited(unanswered); got != "the job to form" {
		t.Errorf("without the job's answer, it waits for %s", got)
	}
	joined(t, c)
	g, err := l.task.Next(l.ctx)
	check(t, err)
	spare, _ := joined(t, c)
	testcluster.Until(t, "the spare knows its place", func() bool { return spare.awaited(unanswered) == "a place in the job, as a spare" })

	succeed(l, g)
	dismiss()
	l.task = nil // so no status says that it has finished
	check(t, l.outcome(l.ctx.Err()))
}

func TestWorkThatAReportHasUndoneIsNotFinished(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1).Client(t)
	l, dismiss := joined(t, c)
	peer, _ := joined(t, c)
	g, err := l.task.Next(l.ctx)
	check(t, err)
	succeed(l, g)

	theirs, err := peer.task.Next(peer.ctx)
	check(t, err)
	check(t, theirs.ReportError(peer.ctx, "a bad gradient"))
	<-g.Context().Done()
	check(t, theirs.Fail(peer.ctx, client.Failure{Message: "a bad gradient"}))
	testcluster.Until(t, "the task has work again", func() bool { return l.task.Status().State != client.TaskFinished })
	dismiss()
	if exit, is := errors.AsType[*ExitError](l.outcome(l.ctx.Err())); !is || exit.Code != 128+int(syscall.SIGTERM) {
		t.Errorf("it exits with %v", exit)
	}
}
