package leader

import (
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/wait"
)

func TestACommitWaitsForACrowdWhileItKeepsComing(t *testing.T) {
	const gap = 110 * time.Microsecond
	for name, c := range map[string]struct {
		answered, round, returning int
		size                       int64
		read                       bool
		want                       time.Duration
	}{
		"a few callers":            {answered: 15, returning: 15},
		"nobody else returns":      {answered: 100, returning: 1, want: longestLull},
		"a read":                   {answered: 100, round: 100, returning: 1, read: true},
		"they stop coming":         {answered: 100, returning: 10, want: 2 * longestLull},
		"most of the callers":      {answered: 100, returning: 100, want: 74 * gap},
		"every party of a round":   {answered: 100, round: 100, returning: 100, want: 99 * gap},
		"more than it can wait on": {answered: 400, returning: 400, want: longestLinger},
		"half an entry":            {answered: 100, returning: 100, size: entryBytes / 8, want: 3 * gap},
	} {
		synctest.Test(t, func(t *testing.T) {
			committer, write := &committer{wake: wait.NewWakeup()}, queued{request: &pb.StreamRequest{Writes: make([]*pb.Call, 1)}, size: c.size}
			if c.read {
				write.request.Writes = nil
			}
			committer.crowd.answered(c.answered, c.round)
			committer.enqueue(write)
			for i := 1; i < c.returning; i++ {
				time.AfterFunc(time.Duration(i)*gap, func() { committer.enqueue(write) })
			}
			start := time.Now()
			if committer.linger(); time.Since(start) != c.want {
				t.Errorf("%s: it waited %v, want %v", name, time.Since(start), c.want)
			}
		})
	}
}
