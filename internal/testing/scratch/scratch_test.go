//go:build unix

package scratch

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"
)

func TestPauseWipeAndRestart(t *testing.T) {
	cluster := ForTest(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	first, err := cluster.Leader(ctx)
	check(err)
	check(first.Pause())
	second, err := cluster.Leader(ctx)
	check(err)
	brief, cancelBrief := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancelBrief()
	if err := first.WaitReady(brief); second == first || !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the paused %s still answers: the leader is %s, and waiting gives %v", first.ID, second.ID, err)
	}
	check(first.Resume())
	check(cluster.WaitReady(ctx))

	check(first.Wipe())
	if _, err := os.Stat(first.DataDir); err == nil || first.Running() || first.WaitReady(ctx) == nil {
		t.Fatal("the wiped node has its data or its process")
	}
	check(first.Start())
	if first.Start() == nil {
		t.Error("a running node started again")
	}
	check(cluster.WaitReady(ctx))
	check(cluster.Stop(ctx))
}
