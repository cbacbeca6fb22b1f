package caller

import (
	"errors"
	"sync/atomic"
	"time"
)

// The watchdog counts ticks, not time, so that a pause of this process is not blamed on a node.
const (
	tick = 250 * time.Millisecond
	// A caller with calls pending pings often, to keep its waits and to notice a frozen node;
	// an idle one only to keep its ID.
	busyPingTicks = 2
	idlePingTicks = 120
	// leastPatience is how long a ping may go unanswered. It doubles each time that it runs out, up to
	// mostPatience, since a slow link looks frozen too, and halves again after calmTicks.
	leastPatience = 4
	mostPatience  = 64
	calmTicks     = 40
	// bytesPerTick is the allowance for a ping that travels behind large requests.
	bytesPerTick = 4 << 20
)

var (
	errSilent     = errors.New("the node stopped answering")
	errSuperseded = errors.New("another node leads now")
)

// watchdog decides when to ping, and when a stream that has not broken is dead all the same.
type watchdog struct {
	heard      atomic.Bool  // a response came since the last tick
	unanswered atomic.Int64 // bytes sent since the last response
	wrote      atomic.Bool  // a write went since the last tick

	patience  int
	calm      int
	sincePing int
	silence   int // ticks since the oldest unanswered ping; 0 if there is none
}

func newWatchdog() *watchdog { return &watchdog{patience: leastPatience} }

func (w *watchdog) reset() {
	w.sincePing, w.silence = 0, 0
	w.unanswered.Store(0)
}

func (w *watchdog) tick(busy bool) (ping bool, err error) {
	heard, wrote := w.heard.Swap(false), w.wrote.Swap(false)
	if heard {
		w.silence = 0
		w.unanswered.Store(0)
	}
	if w.silence > 0 {
		if w.silence >= w.patience+int(w.unanswered.Load()/bytesPerTick) {
			w.patience, w.calm = min(2*w.patience, mostPatience), 0
			return false, errSilent
		}
		w.silence++
	} else if w.calm++; w.calm >= calmTicks {
		w.patience, w.calm = max(w.patience/2, leastPatience), 0
	}
	w.sincePing++
	// While writes go and answers come, both sides know all that a ping would tell them.
	if heard && wrote || w.sincePing < busyPingTicks || !busy && w.sincePing < idlePingTicks {
		return false, nil
	}
	w.sincePing, w.silence = 0, max(w.silence, 1)
	return true, nil
}
