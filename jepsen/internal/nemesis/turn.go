package nemesis

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// turn is what a fault works with.
type turn struct {
	*testbed.Testbed
	ctx    context.Context // ends when it is time to heal
	random *rand.Rand
	length time.Duration
	notes  []string
}

func (t *turn) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *turn) hold() { t.sleep(t.length) }

func (t *turn) sleep(d time.Duration) { wait.For(t.ctx, d) }

func (t *turn) coin() bool { return t.random.IntN(2) == 0 }

// repeat acts again and again for the fault's length.
func (t *turn) repeat(act func() error) error {
	for end := time.Now().Add(t.length); time.Now().Before(end) && t.ctx.Err() == nil; {
		if err := act(); err != nil {
			return err
		}
	}
	return nil
}

// look bounds a wait for the cluster to be in some state.
func (t *turn) look() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.ctx, lookLimit)
}

// group is some of the nodes.
type group []*testbed.Node

func (g group) has(host string) bool {
	return slices.ContainsFunc(g, func(n *testbed.Node) bool { return n.ID == host })
}

func (g group) String() string {
	var ids []string
	for _, n := range g {
		ids = append(ids, n.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, ",")
}

func (t *turn) others(g group) group {
	return slices.DeleteFunc(shuffled(t.random, t.Nodes), func(n *testbed.Node) bool { return g.has(n.ID) })
}

// A target picks the nodes to strike.
type target func(*turn) group

// leader settles for any node if none leads.
func leader(t *turn) group {
	ctx, cancel := t.look()
	defer cancel()
	fallback := anyNode(t)
	if n, err := t.Leader(ctx); err == nil {
		return group{n}
	}
	return fallback
}

func anyNode(t *turn) group { return t.others(nil)[:1] }

// minority is the largest there is.
func minority(t *turn) group { return t.others(nil)[:len(t.Nodes)/2] }

func everyone(t *turn) group { return t.Nodes }

// some is any of the others.
func some(t *turn) group {
	targets := []target{leader, minority, everyone}
	return targets[t.random.IntN(len(targets))](t)
}
