package nemesis

import (
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/proxy"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// with holds a fault on some routes for the turn's length.
func (t *turn) with(fault proxy.Fault, routes func(proxy.Route) bool) error {
	defer t.Network.Inject(fault, routes)()
	t.hold()
	return nil
}

func from(a, b group) func(proxy.Route) bool {
	return func(r proxy.Route) bool { return a.has(r.From) && b.has(r.To) }
}

func across(a, b group) func(proxy.Route) bool {
	return func(r proxy.Route) bool { return from(a, b)(r) || from(b, a)(r) }
}

// ofClients is the routes on which clients call nodes. It spares tasks, which are rightly evicted if cut off.
func (t *turn) ofClients(r proxy.Route) bool { return !t.IsNode(r.From) && !testbed.IsTask(r.From) }

// touching is the routes of some nodes, whoever is at the other end.
func touching(g group) func(proxy.Route) bool {
	return func(r proxy.Route) bool { return g.has(r.From) || g.has(r.To) }
}

// severance is silence, or errors at once, as a firewall may give either.
func (t *turn) severance() proxy.Fault {
	if t.coin() {
		t.note("rejecting")
		return proxy.Fault{Reject: true}
	}
	t.note("dropping")
	return proxy.Fault{Block: true}
}

// partition leaves the clients in reach of both sides.
func partition(pick target) func(*turn) error {
	return func(t *turn) error {
		few := pick(t)
		rest := t.others(few)
		t.note("%v | %v", few, rest)
		return t.with(t.severance(), across(few, rest))
	}
}

func oneWay(t *turn) error {
	a := leader(t)
	if t.coin() {
		a = minority(t)
	}
	b := t.others(a)
	if t.coin() {
		a, b = b, a
	}
	if t.coin() {
		t.note("%v hears no replies from %v", a, b)
		return t.with(proxy.Fault{BlockReplies: true}, from(a, b))
	}
	t.note("%v cannot call %v", a, b)
	return t.with(t.severance(), from(a, b))
}

func bridge(t *turn) error {
	middle := anyNode(t)
	rest := t.others(middle)
	left, right := rest[:len(rest)/2], rest[len(rest)/2:]
	t.note("only %v joins %v and %v", middle, left, right)
	return t.with(t.severance(), across(left, right))
}

func flapping(t *turn) error {
	cut := t.severance()
	return t.repeat(func() error {
		few := minority(t)
		t.note("%v", few)
		undo := t.Network.Inject(cut, across(few, t.others(few)))
		t.sleep(between(t.random, t.ElectionTimeout/2, 3*t.ElectionTimeout))
		undo()
		t.sleep(between(t.random, t.ElectionTimeout/10, t.ElectionTimeout))
		return nil
	})
}

func cutGossip(t *turn) error {
	deaf := some(t)
	t.note("no gossip to or from %v", deaf)
	return t.with(t.severance(), func(r proxy.Route) bool { return r.Service == testbed.Gossip && touching(deaf)(r) })
}

func delay(t *turn) error {
	slow, most := some(t), between(t.random, 10*time.Millisecond, t.ElectionTimeout)
	t.note("up to %v each way, to and from %v", most, slow)
	return t.with(proxy.Fault{Delay: most}, touching(slow))
}

func loss(t *turn) error {
	lossy, percent := some(t), 2+t.random.IntN(29)
	t.note("%d%% to and from %v", percent, lossy)
	return t.with(proxy.Fault{Loss: float64(percent) / 100}, touching(lossy))
}

// cutReplies breaks a client's connection after its call has committed, on the way from a follower
// to the leader too.
func cutReplies(t *turn) error {
	t.note("a gRPC connection breaks at one reply in ten")
	return t.with(proxy.Fault{CutReplies: 0.1}, func(r proxy.Route) bool { return r.Service == testbed.GRPC })
}

// holdReplies outlasts a client's wait for an outcome, and the cluster's for an absent caller.
func holdReplies(t *turn) error {
	t.note("calls arrive, and clients hear nothing")
	return t.with(proxy.Fault{BlockReplies: true}, t.ofClients)
}
