package core

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

// echoWindow is how long a signal counts as the same one. Wrappers such as timeout(1) send theirs
// twice: to the process, then to its group.
const echoWindow = time.Second

// interruptible returns a context that ends at the first SIGINT, SIGTERM or SIGHUP, or whatever
// else is sent to signals; a later one kills. It turns SIGPIPE into a failed write, which a command
// can then explain: a broken connection to a node raises it too.
func interruptible(signals chan os.Signal) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			cancel(interruption{number})
			time.Sleep(echoWindow)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		signal.Stop(brokenPipes)
	}
}

func (i interruption) Error() string { return i.signal.String() }
