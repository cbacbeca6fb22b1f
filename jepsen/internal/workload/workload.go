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
	"time"

	"github.com/dfnode/dfnode/internal/wait"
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
	// lanes is how many rounds may be under way.
	lanes int
}

// All returns every workload.
func All() []Workload {
	return []Workload{
		{Name: "barrier", play: playBarrier, lanes: 3, Checks: []check.Check{check.Barrier}},
		{Name: "pipeline", play: playPipeline, lanes: 2, Checks: []check.Check{check.Pipeline}},
		{Name: "stages", play: playStages, lanes: 2, Checks: []check.Check{check.Stages}},
		{Name: "store", play: playStore, lanes: 2, Checks: []check.Check{check.Store}},
		{Name: "sync", play: playSync, lanes: 2, Checks: []check.Check{check.Sync}},
		{Name: "jobs", play: playJobs, lanes: 1, Checks: []check.Check{check.Rosters, check.Liveness}},
		{Name: "graph", play: playGraph, lanes: 2, Checks: []check.Check{check.Graph}},
		{Name: "bank", play: playBank, lanes: 2, Checks: []check.Check{check.Totals, check.Bank}},
		{Name: "locks", play: playLocks, lanes: 2, Checks: []check.Check{check.Locks}},
		{Name: "list", play: playList, lanes: 2, Checks: []check.Check{check.List}},
		{Name: "gone", play: playGone, lanes: 2, Checks: []check.Check{check.Gone}},
	}
}

const (
	// clientCount is how many clients a workload keeps from round to round.
	clientCount = 4
	// headStart is how long a round runs alone. One that a fault holds up must not leave the cluster idle.
	headStart = 1500 * time.Millisecond
)

// Run plays rounds until healed is closed, and then one more. A round that ctx ends has failed.
func (w Workload) Run(ctx context.Context, bed *testbed.Testbed, healed <-chan struct{}) error {
	name := fnv.New64()
	_, _ = name.Write([]byte(w.Name))
	random := rand.New(rand.NewPCG(bed.Seed, name.Sum64()))
	clients, err := w.connect(bed, random)
	var playing, closing sync.WaitGroup
	lanes := make(chan struct{}, w.lanes)
	for number, last := 1, false; err == nil && !last && wait.For(ctx, thinkTime); number++ {
		lanes <- struct{}{}
		select {
		case <-healed:
			last = true
		default:
		}
		r := &round{bed: bed, workload: w.Name, name: fmt.Sprint(w.Name, "-", number), clients: clients, random: fork(random), last: last, afterwards: &closing}
		r.ctx, r.fail = context.WithCancelCause(ctx)
		playing.Go(func() {
			r.run(w.play)
			<-lanes
		})
		wait.For(r.ctx, headStart)
	}
	playing.Wait()
	for _, c := range clients {
		closing.Go(c.Close)
	}
	closing.Wait()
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

func (r *round) run(play func(*round) error) {
	op := history.Op{Source: history.Rounds, Object: r.name, Kind: r.workload, Call: r.bed.Recorder.Now(), Outcome: history.OK}
	if err := play(r); err != nil {
		if cause := context.Cause(r.ctx); cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w: %w", cause, err)
		}
		op.Outcome, op.Note = history.Failed, err.Error()
	}
	r.fail(nil)
	r.actors.Wait()
	r.bed.Recorder.Add(op)
}

func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
