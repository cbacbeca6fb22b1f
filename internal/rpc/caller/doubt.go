package caller

import (
	"context"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// A request that nothing follows for doubtAfter is followed by a ping. If that too goes unanswered for so
// long, the other nodes are asked to tell of a new leader. Asking is harmless, so it may be hasty.
const doubtAfter = 100 * time.Millisecond

// doubt times the silence of one stream. Its timer is set at most once for each doubtAfter.
type doubt struct {
	timer *time.Timer

	mu     sync.Mutex
	since  time.Time // of the first request that nothing has followed, or of the ping after it
	pinged bool
	armed  bool
}

func newDoubt() *doubt { return &doubt{timer: time.NewTimer(doubtAfter), armed: true} }

func (d *doubt) sent(ping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.since.IsZero() || ping && !d.pinged {
		d.since, d.pinged = time.Now(), ping
	}
	if !d.armed {
		d.armed = true
		d.timer.Reset(doubtAfter)
	}
}

func (d *doubt) heard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.since = time.Time{}
}

// review follows the timer.
func (d *doubt) review() (ping, ask bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := doubtAfter - time.Since(d.since)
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
