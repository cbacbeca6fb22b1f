package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

func TestACommitWaitsBrieflyAndOnlyForACrowd(t *testing.T) {
	for _, c := range []struct {
		answered, returning int
		want                time.Duration
	}{{15, 1, 0}, {100, 1, longestLinger}, {100, 74, longestLinger}, {100, 75, time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			committer, write := &committer{wake: newWakeup()}, queued{request: &pb.StreamRequest{Writes: make([]*pb.Call, 1)}}
			committer.crowd.answered(c.answered)
			committer.enqueue(write)
			time.AfterFunc(time.Millisecond, func() {
				for range c.returning - 1 {
					committer.enqueue(write)
				}
			})
			start := time.Now()
			if committer.linger(); time.Since(start) != c.want {
				t.Errorf("with %d of %d back it waited %v, want %v", c.returning, c.answered, time.Since(start), c.want)
			}
		})
	}
}
