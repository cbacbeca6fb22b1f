package caller

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASilentLeaderIsPingedAndThenDoubted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubt()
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
		next(doubtAfter, false, false)
		d.sent(false)
		next(doubtAfter, true, false)
		d.sent(true)
		next(doubtAfter, false, true)
	})
}
