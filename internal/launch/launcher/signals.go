package launcher

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// dismissal is a signal to go, as the cause of a context.
type dismissal struct{ signal syscall.Signal }

func (d dismissal) Error() string { return d.signal.String() }

// relaySignals sets l.ctx, and passes signals on to the command until stop is called.
func (l *launcher) relaySignals() (stop func()) {
	l.ctx, l.leave = context.WithCancelCause(context.Background())
	var hurry context.CancelFunc
	l.impatience, hurry = context.WithCancel(context.Background())
	signals := make(chan os.Signal, 8)
	notifyOfRelayed(signals)
	go func() {
		for received := range signals {
			if received == syscall.SIGINT && l.ctx.Err() != nil {
				hurry()
			}
			l.relay(received.(syscall.Signal))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		l.leave(nil)
		hurry()
	}
}

// notifyOfRelayed catches the signals that are meant for the command.
func notifyOfRelayed(signals chan<- os.Signal) {
	notifyOfEndings(signals)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
}

func notifyOfEndings(signals chan<- os.Signal) {
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
}

func (l *launcher) relay(received syscall.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.ctx.Err() == nil && received != syscall.SIGUSR1 && received != syscall.SIGUSR2
	if first {
		l.leave(dismissal{received})
	}
	switch {
	case l.running == nil || first: // which the drain passes on
	case l.impatience.Err() != nil:
		l.running.kill()
	default:
		l.running.pass(received)
	}
}

func (l *launcher) signalled() (syscall.Signal, bool) {
	var d dismissal
	found := errors.As(context.Cause(l.ctx), &d)
	return d.signal, found
}

// start fails if a signal to go came first. The lock sees to it that none is lost in between.
func (a *attempt) start() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() == nil {
		a.copies = a.startCopies(a.processes())
		a.running, a.attempts = a.copies, a.attempts+1
	}
	return a.copies != nil
}

func (l *launcher) forgetCopies() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = nil
}
