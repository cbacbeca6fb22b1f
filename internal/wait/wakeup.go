package wait

// Wakeup tells a loop to look again. Signals merge, and none is lost.
type Wakeup chan struct{}

// NewWakeup returns one that is not signalled.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Signal never blocks.
func (w Wakeup) Signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}
