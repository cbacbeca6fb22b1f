// Package proxy is a network that can be made to fail. Each host sends its streams and packets
// through a proxy of its own, so a fault can apply to one direction of one pair of hosts. A proxy
// forwards only to the addresses that hosts have been given.
package proxy

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Route is the way of a stream, from the host that opened it, or of a packet.
type Route struct {
	From, To string
	// Service is what the address serves, as given to [Network.Serve].
	Service string
}

// Fault is what goes wrong on a route.
type Fault struct {
	// Block drops packets, and stalls streams both ways. As with TCP, stalled bytes arrive afterwards.
	Block bool
	// BlockReplies stalls only what comes back on a stream.
	BlockReplies bool
	// Reject drops packets, breaks streams, and fails new ones at once.
	Reject bool
	// Delay is the most that a packet or a stream's bytes are held, each way.
	Delay time.Duration
	// Loss is the chance that a packet is dropped, or that a stream's bytes wait to be sent again.
	Loss float64
	// CutReplies is the chance that a stream breaks just as bytes come back on it, which are lost.
	CutReplies float64
}

func (f Fault) and(g Fault) Fault {
	return Fault{
		Block: f.Block || g.Block, BlockReplies: f.BlockReplies || g.BlockReplies, Reject: f.Reject || g.Reject,
		Delay: f.Delay + g.Delay, Loss: max(f.Loss, g.Loss), CutReplies: max(f.CutReplies, g.CutReplies),
	}
}

func (f Fault) delay() time.Duration { return f.Delay/2 + rand.N(f.Delay/2+1) }

func happens(chance float64) bool { return rand.Float64() < chance }

type rule struct {
	fault   Fault
	applies func(Route) bool
}

// Network is safe for concurrent use.
type Network struct {
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	served  map[string]Route // by address, without From
	rules   []*rule
	changed chan struct{} // closed when the rules change
}

// New returns a network with no hosts.
func New() *Network {
	n := &Network{served: map[string]Route{}, changed: make(chan struct{})}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n
}

// Close breaks every stream and frees every port.
func (n *Network) Close() {
	n.stop()
	n.tasks.Wait()
}

// Serve gives an address to a host.
func (n *Network) Serve(host, service, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.served[address] = Route{To: host, Service: service}
}

// Inject adds a fault to some routes, on top of any others, until undo is called.
func (n *Network) Inject(fault Fault, applies func(Route) bool) (undo func()) {
	added := &rule{fault, applies}
	n.change(func() { n.rules = append(n.rules, added) })
	return func() {
		n.change(func() { n.rules = slices.DeleteFunc(n.rules, func(r *rule) bool { return r == added }) })
	}
}

func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *Network) route(from, address string) (Route, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	route, known := n.served[address]
	route.From = from
	return route, known
}

func (n *Network) faultOn(route Route) (fault Fault, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.rules {
		if route.From != route.To && r.applies(route) {
			fault = fault.and(r.fault)
		}
	}
	return fault, n.changed
}

// await returns the route's fault once it meets a condition, or false when ctx ends.
func (n *Network) await(ctx context.Context, route Route, met func(Fault) bool) (Fault, bool) {
	for {
		fault, changed := n.faultOn(route)
		if met(fault) {
			return fault, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fault, false
		}
	}
}
