package caller

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASilentLeaderIsPingedAndThenDoubted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubt(0)
		next := func(after time.Duration, wantPing, wantAsk bool) {
			t.Helper()
			start := time.Now()
			<-d.timer.C
			if ping, ask := d.review(); time.Since(start) != after || ping != wantPing || ask != wantAsk {
				t.Fatalf("after %v: ping %t, ask %t", time.Since(start), ping, ask)
			}
		}
		d.sent(false)
		d.heard()
		next(leastDoubt, false, false)
		d.sent(false)
		next(leastDoubt, true, false)
		d.sent(true)
		next(leastDoubt, false, true)
	})
}

func TestASlowLeaderIsDoubtedLaterUntilItIsQuickAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubt(time.Minute)
		for _, step := range []struct {
			ping        bool
			delay, want time.Duration
		}{
			{true, 0, mostDoubt / 2},
			{true, 400 * time.Millisecond, 800 * time.Millisecond},
			{false, time.Minute, 400 * time.Millisecond},
			{true, 0, 200 * time.Millisecond},
			{true, 0, leastDoubt},
			{true, 0, leastDoubt},
		} {
			d.sent(step.ping)
			time.Sleep(step.delay)
			if d.heard(); d.after != step.want {
				t.Fatalf("after %+v it waits for %v", step, d.after)
			}
		}
	})
}
