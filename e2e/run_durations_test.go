//go:build unix

package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

func TestRunTakesZeroForNoTimeAtAll(t *testing.T) {
	u := newTimedUser(t)
	for _, flag := range []string{"--form-timeout", "--liveness-timeout"} {
		u.json("run", "--job=zero", "--size=1", flag, "0", "true").fails(2, "INVALID_ARGUMENT", flag, "longer than zero")
	}
	j := u.launchedJob("--size=1", "--last-call=0", "--drain-grace=0", "--growth-cooldown=0")
	a := j.launch("a", `trap "" TERM; `+untilReleased)
	a.up(1)
	info, err := j.Info(t.Context())
	equal(t, fmt.Sprint(info.Spec.LastCall, info.Spec.DrainGrace, info.Spec.GrowthCooldown, err), "0s 0s 0s <nil>")
	a.signal(syscall.SIGTERM).exits(128 + int(syscall.SIGKILL))
	equal(t, j.task("a").State.Live(), false)
}
