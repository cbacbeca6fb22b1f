// Package workload holds what the clients do. A workload is a series of short rounds, each on an
// object of its own, which keeps every history small enough to search.
package workload

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"sync"

	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// Workload is a kind of round, with the checks of what it records.
type Workload struct {
	Name   string
	Checks []check.Check
	// play must finish once the cluster is healthy. An error is a violation.
	play func(*round) error
}

// All returns every workload.
func All() []Workload {
	return []Workload{
		{Name: "barrier", play: playBarrier, Checks: []check.Check{check.Barrier}},
		{Name: "pipeline", play: playPipeline, Checks: []check.Check{check.Pipeline}},
	}
}

// clientCount is how many clients a workload keeps from round to round.
const clientCount = 4

// Run plays rounds until healed is closed, and then one more. A round that ctx ends has failed.
func (w Workload) Run(ctx context.Context, bed *testbed.Testbed, healed <-chan struct{}) error {
	name := fnv.New64()
	_, _ = name.Write([]byte(w.Name))
	random := rand.New(rand.NewPCG(bed.Seed, name.Sum64()))
	clients, err := w.connect(bed, random)
	var closing sync.WaitGroup
	defer func() {
		for _, c := range clients {
			closing.Go(c.Close)
		}
		closing.Wait()
	}()
	for number, last := 1, false; err == nil && !last && ctx.Err() == nil; number++ {
		select {
		case <-healed:
			last = true
		default:
		}
		r := &round{bed: bed, workload: w.Name, name: fmt.Sprint(w.Name, "-", number), clients: clients, random: fork(random), afterwards: &closing}
		r.ctx, r.fail = context.WithCancelCause(ctx)
		op := history.Op{Source: history.Rounds, Object: r.name, Kind: w.Name, Call: bed.Recorder.Now(), Outcome: history.OK}
		if failure := r.run(w.play); failure != nil {
			op.Outcome, op.Note = history.Failed, failure.Error()
		}
		bed.Recorder.Add(op)
		testbed.Sleep(ctx, thinkTime)
	}
	return err
}

// connect gives every other client one node only, so that its calls are forwarded, or stuck on the
// wrong side of a partition. The first knows all the nodes.
func (w Workload) connect(bed *testbed.Testbed, random *rand.Rand) (clients []*testbed.Client, err error) {
	order := random.Perm(len(bed.Nodes))
	for i := range clientCount {
		nodes := bed.Nodes
		if i%2 == 1 {
			nodes = []*testbed.Node{bed.Nodes[order[i/2]]}
		}
		c, err := bed.NewClient(fmt.Sprint(w.Name, "/c", i), nodes)
		if err != nil {
			return clients, err
		}
		clients = append(clients, c)
	}
	return clients, nil
}

func (r *round) run(play func(*round) error) error {
	defer r.fail(nil)
	err := play(r)
	if cause := context.Cause(r.ctx); cause != nil && !errors.Is(err, cause) {
		return errors.Join(cause, err)
	}
	return err
}

func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
