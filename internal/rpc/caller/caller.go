// Package caller turns streams that break into calls that act once. It numbers the writes, sends
// the unanswered ones again on each new stream, and confirms the replies. The Go client uses it,
// and so does a node on behalf of plain gRPC callers.
package caller

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// warnAfter is longer than most elections, so that a healthy failover stays quiet.
	warnAfter = 2500 * time.Millisecond
	// unregisterTimeout bounds the wait for the cluster to free the caller ID, which expires anyway.
	unregisterTimeout = time.Second
	// An overloaded node ends streams. The pause before the next doubles between these bounds, which
	// are well within the absence that costs a caller its waits.
	leastBackoff = 50 * time.Millisecond
	mostBackoff  = time.Second
)

// Connector returns a greeted stream that lasts as long as ctx. It fails only when ctx ends or
// credentials are refused, and until then tells report why it has no stream yet.
type Connector func(ctx context.Context, report func(outage error)) (wire.Stream, error)

// Caller is safe for concurrent use. Its writes take effect in the order in which they start.
type Caller struct {
	// Unanswered, if set before the first call, is the outage until the Connector reports one.
	Unanswered error
	// Plain, if set before the first call, says that the calls are those of plain gRPC callers.
	Plain bool

	connect Connector
	logger  *slog.Logger

	begin     func() // starts run, once
	stop      context.CancelFunc
	running   sync.WaitGroup
	closing   chan struct{}
	closeOnce sync.Once
	waiters   sync.WaitGroup
	wake      chan struct{} // there may be something to send

	mu sync.Mutex
	ledger
	closed      bool
	outage      error // nil while there is a stream
	outageSince time.Time
	refusal     *refusal
	overload    error // why the latest stream that was shed ended, and when
	overloadAt  time.Time
}

// New returns a caller that connects on first use.
func New(connect Connector, logger *slog.Logger) *Caller {
	ctx, stop := context.WithCancel(context.Background())
	c := &Caller{
		connect: connect, logger: logger, stop: stop,
		closing: make(chan struct{}), wake: make(chan struct{}, 1), ledger: newLedger(), refusal: newRefusal(),
	}
	c.begin = sync.OnceFunc(func() {
		c.outage, c.outageSince = cmp.Or[error](c.Unanswered, fault.Unreachable.Errorf("no node has answered yet")), time.Now()
		c.running.Go(func() { c.run(ctx) })
	})
	return c
}

// Close withdraws the pending calls and gives up the caller ID.
func (c *Caller) Close() {
	c.closeOnce.Do(func() {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		close(c.closing)
		c.waiters.Wait()
		c.unregister()
		c.stop()
		c.running.Wait()
	})
}

func (c *Caller) unregister() {
	c.mu.Lock()
	worthwhile := c.id != 0 && c.outage == nil
	c.leaving = worthwhile
	c.mu.Unlock()
	if !worthwhile {
		return
	}
	c.signal()
	select {
	case <-c.left:
	case <-time.After(unregisterTimeout):
	}
}

func (c *Caller) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// run keeps a stream until ctx ends.
func (c *Caller) run(ctx context.Context) {
	watch, backoff := newWatchdog(), leastBackoff
	for ctx.Err() == nil {
		life, end := context.WithCancel(ctx)
		start := time.Now()
		if stream, err := c.reconnect(life); err == nil {
			broken := c.serve(life, end, stream, watch, newDoubt(time.Since(start)))
			if shed, again := c.noteBreak(broken); shed {
				backoff = min(2*backoff, mostBackoff)
				if !again {
					backoff = leastBackoff
				}
				wait.About(ctx, backoff)
			}
		} else if ctx.Err() == nil {
			c.refuse(ctx, err)
		}
		end()
	}
}

// noteBreak reports whether a stream was shed for overload, and whether the one before it lately was too.
func (c *Caller) noteBreak(broken error) (shed, again bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage, c.outageSince = fault.Unreachable.Errorf("lost the leader: %s", fault.From(broken).Message), time.Now()
	if !fault.Limit.Has(broken) {
		return false, false
	}
	again = time.Since(c.overloadAt) < 3*mostBackoff
	c.outage, c.overload, c.overloadAt = fault.From(broken), fault.From(broken), time.Now()
	return true, again
}

func (c *Caller) reconnect(ctx context.Context) (wire.Stream, error) {
	warning := time.AfterFunc(warnAfter, func() {
		c.mu.Lock()
		outage := c.outage
		c.mu.Unlock()
		c.logger.Warn("waiting for the cluster", "cause", outage)
	})
	stream, err := c.connect(ctx, func(outage error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outage = outage
	})
	if warned := !warning.Stop(); warned && err == nil {
		c.logger.Info("reached the cluster")
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = nil
	c.restart()
	return stream, nil
}

// serve uses a stream until it breaks or falls silent, and says which.
func (c *Caller) serve(life context.Context, end context.CancelFunc, stream wire.Stream, watch *watchdog, doubt *doubt) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	defer end()
	watch.reset()
	broken, answer, asking := make(chan error, 1), make(chan bool, 1), false
	defer doubt.timer.Stop()
	loops.Go(func() { broken <- c.receive(stream, watch, doubt) })
	loops.Go(func() { c.send(life, stream, watch, doubt) })
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case err := <-broken:
			return err
		case replaced := <-answer:
			if asking = false; replaced {
				return errSuperseded
			}
		case <-doubt.timer.C:
			if ping, ask := doubt.review(); ping {
				c.pingIfBusy()
			} else if ask && !asking {
				asking = true
				loops.Go(func() { answer <- superseded(life, stream) })
			}
		case <-ticker.C:
			c.mu.Lock()
			ping, err := watch.tick(c.busy())
			c.ping = c.ping || ping
			c.flush = true
			due := c.ping || len(c.confirm) > 0
			c.mu.Unlock()
			if err != nil {
				if route, can := stream.(interface{ FellSilent() }); can {
					route.FellSilent()
				}
				return err
			}
			if due {
				c.signal()
			}
		}
	}
}

func (c *Caller) pingIfBusy() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy() {
		c.ping = true
		c.signal()
	}
}

// send ends silently on a broken stream, since receive learns the cause.
func (c *Caller) send(life context.Context, stream wire.Stream, watch *watchdog, doubt *doubt) {
	for {
		c.mu.Lock()
		request, size := c.nextRequest()
		c.mu.Unlock()
		if request != nil {
			request.Plain = c.Plain
			doubt.sent(request.Ping)
			watch.unanswered.Add(int64(size))
			if len(request.Writes) > 0 {
				watch.wrote.Store(true)
			}
			if stream.Send(request) != nil {
				return
			}
			continue
		}
		select {
		case <-c.wake:
		case <-life.Done():
			return
		}
	}
}

func (c *Caller) receive(stream wire.Stream, watch *watchdog, doubt *doubt) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		watch.heard.Store(true)
		doubt.heard()
		c.mu.Lock()
		err = c.record(response)
		due := len(c.queue) > 0 || c.ask != 0 || c.confirmBytes >= wire.BatchBytes
		c.mu.Unlock()
		if err != nil {
			return err
		}
		if due {
			c.signal()
		}
	}
}
