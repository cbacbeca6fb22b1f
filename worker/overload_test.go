package worker_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/cluster/memory"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func TestATaskOutlastsALeaderThatRefusesItsWatch(t *testing.T) {
	t.Parallel()
	ctx, nodes := testcluster.Context(t), testcluster.Start(t, 1, func(c *cluster.Config) { c.MaxMemory = memory.Least })
	c, hog := nodes.Client(t), nodes.Client(t).Job("hog").Store(0)
	hogging, release := context.WithCancel(ctx)
	defer release()
	for size := 32 << 10; size > 0; size /= 8 { // until not even the smallest waiting read has room
		var refused atomic.Bool
		for !refused.Load() {
			go func() {
				_, err := hog.Get(hogging, strings.Repeat("k", size))
				refused.Store(err != nil)
			}()
			_, err := hog.Len(ctx)
			check(t, err)
		}
	}
	spec := client.JobSpec{MinSize: 2}
	first := join(t, c, "a", spec)
	_, err := first.Job().Info(ctx)
	check(t, err)
	second := join(t, c, "b", spec)
	next(t, second)
	release()
	next(t, first)
}
