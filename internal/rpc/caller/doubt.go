package caller

import (
	"context"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// A request that nothing follows for a while is followed by a ping. If that too goes unanswered for as
// long, the other nodes are asked to tell of a new leader. The while grows with the delay of the latest
// answers, or a crowd of callers would add to the load that makes a leader slow.
const (
	leastDoubt = 100 * time.Millisecond
	mostDoubt  = leastPatience * tick
)

// doubt times the silence of one stream. Its timer is set at most once for each while.
type doubt struct {
	timer *time.Timer

	mu     sync.Mutex
	after  time.Duration
	since  time.Time // of the first request that nothing has followed, or of the ping after it
	pinged bool
	armed  bool
}

// newDoubt takes the time until the stream's greeting for the first delay.
func newDoubt(greeted time.Duration) *doubt {
	d := &doubt{timer: time.NewTimer(leastDoubt), armed: true}
	d.allow(greeted)
	return d
}

func (d *doubt) allow(delay time.Duration) {
	d.after = min(max(2*delay, d.after/2, leastDoubt), mostDoubt)
}

func (d *doubt) sent(ping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.since.IsZero() || ping && !d.pinged {
		d.since, d.pinged = time.Now(), ping
	}
	if !d.armed {
		d.armed = true
		d.timer.Reset(d.after)
	}
}

func (d *doubt) heard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pinged && !d.since.IsZero() {
		d.allow(time.Since(d.since))
	} else {
		d.allow(0) // a call may have been waiting in line
	}
	d.since = time.Time{}
}

// review follows the timer.
func (d *doubt) review() (ping, ask bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := d.after - time.Since(d.since)
	if d.armed = left > 0; d.armed {
		d.timer.Reset(left)
	}
	silent := !d.armed && !d.since.IsZero()
	return silent && !d.pinged, silent && d.pinged
}

// superseded spares the rest of the watchdog's patience, if the stream can tell that its leader has been replaced.
func superseded(life context.Context, stream wire.Stream) bool {
	ctx, cancel := context.WithTimeout(life, mostPatience*tick)
	defer cancel()
	route, can := stream.(interface{ Superseded(context.Context) bool })
	return can && route.Superseded(ctx)
}
