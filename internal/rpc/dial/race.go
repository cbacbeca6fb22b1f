package dial

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// headStart is how long one node is tried alone before the next is tried too.
	headStart = 100 * time.Millisecond
	// attemptLimit gives up on a frozen node; a live one answers or refuses well within it.
	attemptLimit = 3 * time.Second
	// The pause between attempts grows with the outage, within these bounds.
	shortestPause = 20 * time.Millisecond
	longestPause  = 250 * time.Millisecond
)

// Attempt is one try at one node. Its context ends when the result is no longer wanted.
type Attempt[T any] func(ctx context.Context, conn *grpc.ClientConn) (T, error)

type result[T any] struct {
	node  int
	value T
	err   error
}

// First tries the nodes side by side, again and again, until an attempt succeeds or ctx ends, so a
// frozen node costs only its head start. After each failure it tells report how things stand.
// It gives up at once on a call that the caller's credentials do not cover.
func First[T any](ctx context.Context, n *Nodes, attempt Attempt[T], report func(outage error)) (value T, node int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result[T])
	failures := make([]error, len(n.conns))
	next := time.NewTimer(0)
	defer next.Stop()
	for first, started := int(n.first.Load()), 0; ; {
		select {
		case <-next.C:
			if started < len(n.conns) {
				node := (first + started) % len(n.conns)
				go keepTrying(ctx, node, n.conns[node], attempt, results)
				started++
				next.Reset(headStart)
			}
		case r := <-results:
			if r.err == nil {
				return r.value, r.node, nil
			}
			failures[r.node] = trust.Refusal(r.err)
			if err := n.refusal(failures); err != nil {
				return value, 0, err
			}
			report(n.outage(failures))
			next.Reset(0)
		case <-ctx.Done():
			return value, 0, n.outage(failures)
		}
	}
}

func keepTrying[T any](ctx context.Context, node int, conn *grpc.ClientConn, attempt Attempt[T], results chan<- result[T]) {
	for start := time.Now(); ; {
		limited, cancel := context.WithTimeout(ctx, attemptLimit)
		value, err := attempt(limited, conn)
		cancel()
		if ctx.Err() != nil {
			return
		}
		select {
		case results <- result[T]{node, value, err}:
		case <-ctx.Done():
			return
		}
		if err == nil || !pause(ctx, conn, pauseAfter(err, time.Since(start))) {
			return
		}
	}
}

// pause waits out a node that is down, which gRPC redials by itself. Attempts meanwhile would take the
// processor from a crowd of clients just as they all connect to the next node.
func pause(ctx context.Context, conn *grpc.ClientConn, usual time.Duration) (again bool) {
	if conn.GetState() != connectivity.TransientFailure {
		return wait.About(ctx, usual)
	}
	limited, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	conn.WaitForStateChange(limited, connectivity.TransientFailure)
	return ctx.Err() == nil
}

func pauseAfter(err error, outage time.Duration) time.Duration {
	if fault.Limit.Has(err) {
		return 2 * longestPause
	}
	return min(shortestPause+outage/20, longestPause)
}

// refusal is the failure that no retry would mend. One node may be behind with its files, or be
// another cluster's, so it takes most of them, or all that answer.
func (n *Nodes) refusal(failures []error) error {
	if i := slices.IndexFunc(failures, fault.Denied.Has); i >= 0 {
		return fault.From(failures[i])
	}
	refused, first := 0, slices.IndexFunc(failures, fault.Unauthenticated.Has)
	for _, err := range failures {
		if fault.Unauthenticated.Has(err) {
			refused++
		}
	}
	hopeful := slices.ContainsFunc(failures, func(err error) bool { return err == nil || fault.NoQuorum.Has(err) })
	if refused == 0 || hopeful && 2*refused <= len(failures) {
		return nil
	}
	return fault.Unauthenticated.Errorf("cannot authenticate with %s: %s", n.endpoints[first], briefly(failures[first]))
}

// Unanswered is the outage before any attempt has ended.
func (n *Nodes) Unanswered() error { return n.outage(make([]error, len(n.endpoints))) }

// outage sums up the last failure at each node.
func (n *Nodes) outage(failures []error) error {
	details := make([]string, len(failures))
	for i, err := range failures {
		details[i] = fmt.Sprintf("%s: %s", n.endpoints[i], briefly(err))
	}
	if slices.ContainsFunc(failures, fault.Limit.Has) {
		return fault.Limit.Errorf("no node has room for this client (%s)", strings.Join(details, "; "))
	}
	if slices.ContainsFunc(failures, fault.NoQuorum.Has) {
		return fault.NoQuorum.Errorf("no quorum: no node reaches a leader (%s)", strings.Join(details, "; "))
	}
	return fault.Unreachable.Errorf("cannot reach any node (%s)", strings.Join(details, "; "))
}

// briefly drops the layers of text that gRPC wraps around the cause of a failed dial.
func briefly(err error) string {
	if err == nil || fault.Timeout.Has(err) {
		return "no answer"
	}
	message := fault.From(err).Message
	// gRPC gives up on a silent node by closing the socket, and reports whichever comes first.
	if strings.Contains(message, net.ErrClosed.Error()) || strings.Contains(message, context.DeadlineExceeded.Error()) {
		return "no answer"
	}
	if i := strings.LastIndex(message, ": "); i >= 0 && strings.HasPrefix(message, "connection error") {
		return strings.Trim(message[i+2:], `"`)
	}
	return message
}
