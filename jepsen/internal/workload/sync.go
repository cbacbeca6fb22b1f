package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/jepsen/internal/check"
)

const (
	syncParties = 3
	syncCalls   = 8 // for each party
	// At the crowded point, more parties than a round needs come and give up at random. At the steady
	// one, just enough wait as long as it takes.
	crowdedPoint, steadyPoint = "crowded", "steady"
)

type syncRound struct{ inJob bool }

func playSync(r *round) error {
	s := syncRound{inJob: !r.last && r.random.IntN(4) > 0}
	for i := range clientCount {
		r.start(i, func(a *actor) error {
			return s.attend(a, crowdedPoint, func(do call) call { return a.within(time.Millisecond+a.upTo(8*thinkTime), do) })
		})
	}
	for _, i := range r.random.Perm(clientCount)[:syncParties] {
		r.start(i, func(a *actor) error { return s.attend(a, steadyPoint, a.insisting) })
	}
	if err := r.wait(); err != nil {
		return err
	}
	for _, point := range []string{crowdedPoint, steadyPoint} {
		if err := s.audit(r.as(0), point); err != nil {
			return err
		}
	}
	if s.inJob {
		return r.clients[0].Job(r.name).Delete(r.ctx, client.DeleteJobOptions{Force: true})
	}
	return nil
}

func (s syncRound) point(a *actor, name string) *client.SyncPoint {
	if s.inJob {
		return a.client.Job(a.name).SyncPoint(0, name)
	}
	return a.client.SyncPoint(a.name + "/" + name)
}

func (s syncRound) attend(a *actor, point string, manner func(call) call) (err error) {
	for n := 0; n < syncCalls && unforeseen(err) == nil && a.think(); n++ {
		in := check.Arrival{Point: point, Parties: syncParties, ID: a.client.Name, Value: fmt.Sprint("v", a.next())}
		err = a.record(a.ctx, check.Arrive, in, manner(func(ctx context.Context) (any, error) {
			return s.point(a, point).Contribute(ctx, in.ID, []byte(in.Value), client.WithParties(in.Parties))
		}))
	}
	return unforeseen(err)
}

// audit reads every round released so far.
func (s syncRound) audit(a *actor, point string) error {
	info, err := s.point(a, point).Info(a.ctx, 0)
	if errors.Is(err, client.ErrNotFound) {
		return nil // no call reached it
	}
	for round := uint64(1); round < info.Round && err == nil; round++ {
		err = a.record(a.ctx, check.ReadRound, check.RoundID{Point: point, Round: round}, func(ctx context.Context) (any, error) {
			parties, err := s.point(a, point).Values(ctx, round)
			values := map[string]string{}
			for _, party := range parties {
				values[party.ID] = string(party.Value)
			}
			return values, err
		})
	}
	return err
}
