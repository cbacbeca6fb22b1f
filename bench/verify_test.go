package main

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/measure"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// liar is a real cluster behind clients that misbehave in one way.
type liar struct {
	measure.Target
	lie   string
	calls atomic.Int64
}

func (l *liar) Connect(ctx context.Context, number int) (measure.Client, error) {
	c, err := l.Target.Connect(ctx, number)
	return lyingClient{c, l}, err
}

// now tells a lie once, at the nth chance.
func (l *liar) now(lie string, n int64) bool { return l.lie == lie && l.calls.Add(1) == n }

type lyingClient struct {
	measure.Client
	liar *liar
}

func (c lyingClient) Set(ctx context.Context, key string, value []byte) error {
	switch {
	case c.liar.now("lost write", 3), key == "0" && c.liar.lie == "lost overwrite" && c.liar.calls.Add(1) > 1:
		return nil
	case c.liar.now("stray key", 3):
		return errors.Join(c.Client.Set(ctx, "999999", value), c.Client.Set(ctx, key, value))
	case c.liar.now("silence", 3):
		<-ctx.Done()
	}
	return c.Client.Set(ctx, key, value)
}

func (c lyingClient) Party(ctx context.Context, number, parties int) (measure.Party, error) {
	arrive, err := c.Client.Party(ctx, number, parties)
	var last uint64
	return func(ctx context.Context) (round uint64, err error) {
		if c.liar.lie == "early release" {
			last++
			return last, nil
		}
		if round, err = arrive(ctx); c.liar.now("skipped round", 5) {
			round++
		}
		return round, err
	}, err
}

func (c lyingClient) Joiner(ctx context.Context, worker int) (measure.Joiner, error) {
	j, err := c.Client.Joiner(ctx, worker)
	return lyingJoiner{j, c.liar}, err
}

type lyingJoiner struct {
	measure.Joiner
	liar *liar
}

func (j lyingJoiner) Take(ctx context.Context) ([]measure.Tuple, error) {
	tuples, err := j.Joiner.Take(ctx)
	switch {
	case err != nil:
	case j.liar.now("repeated tuple", 2):
		tuples[0] = tuples[1]
	case j.liar.now("mixed tuple", 2):
		tuples[0].Values[1] = tuples[1].Values[1]
	case j.liar.now("short batch", 2):
		tuples = tuples[1:]
	}
	return tuples, err
}

func TestEachLieFailsVerification(t *testing.T) {
	nodes := testcluster.Start(t, 1)
	type run = func(context.Context, measure.Target, measure.Load) (measure.Result, error)
	writes := func(keys int) run {
		return func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
			return measure.Writes(ctx, target, load, keys)
		}
	}
	outage := func(ctx context.Context, target measure.Target, load measure.Load) (measure.Result, error) {
		return measure.Outage(ctx, target, load, func(context.Context) (time.Time, error) { return time.Now(), nil })
	}
	target := func(lie string) *liar {
		return &liar{lie: lie, Target: measure.DFNode{Name: "test", NewClient: func(int) (*client.Client, error) {
			return client.New(nodes.Endpoints())
		}}}
	}
	load := measure.Load{Clients: 2, Steps: 3}
	for _, c := range []struct {
		run         run
		lie, phrase string
	}{
		{writes(100), "lost write", "8 keys were acknowledged, and 7 read back"},
		{writes(4), "lost overwrite", `key "0" does not hold`},
		{writes(100), "stray key", "never set"},
		{outage, "lost write", "3 keys were acknowledged, and 2 read back"},
		{measure.Rounds, "early release", "released before"},
		{measure.Rounds, "skipped round", "released from round 4"},
		{measure.Join, "repeated tuple", "taken twice"},
		{measure.Join, "mixed tuple", "not what was inserted"},
		{measure.Join, "short batch", "returned 255"},
	} {
		ctx := testcluster.Context(t)
		if _, err := c.run(ctx, target(c.lie), load); !errors.Is(err, measure.ErrWrong) || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s: got %v, want a failed verification with %q", c.lie, err, c.phrase)
		}
		// Under the same name, which also shows that a failed run leaves nothing behind.
		if result, err := c.run(ctx, target("none"), load); err != nil || result.Rate() <= 0 {
			t.Errorf("without the %s: got %+v, %v", c.lie, result, err)
		}
	}
	load.Patience = 100 * time.Millisecond
	if _, err := measure.Writes(testcluster.Context(t), target("silence"), load, 100); err == nil || !strings.Contains(err.Error(), "no call was answered") {
		t.Errorf("a silent target gave %v", err)
	}
}
