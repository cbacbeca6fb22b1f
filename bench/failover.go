package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dfnode/dfnode/bench/internal/report"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
)

// injury is a fault of one node. Its harm returns only once the node can answer nothing more, and heal undoes it.
type injury struct {
	harm, heal func(*localcluster.Node) error
}

func killing() injury {
	return injury{heal: (*localcluster.Node).Start, harm: func(node *localcluster.Node) error {
		node.Kill()
		return nil
	}}
}

func freezing() injury {
	return injury{heal: (*localcluster.Node).Resume, harm: func(node *localcluster.Node) error {
		err := node.Pause()
		for stopped := false; err == nil && !stopped; {
			stopped, err = frozen(node)
		}
		return err
	}}
}

func (t *trial) killOutage(ctx context.Context) (report.Sample, error) {
	return t.acrossFault(ctx, killing(), measure.Outage)
}

func (t *trial) freezeOutage(ctx context.Context) (report.Sample, error) {
	return t.acrossFault(ctx, freezing(), measure.Outage)
}

func (t *trial) releaseAfterKill(ctx context.Context) (report.Sample, error) {
	return t.acrossFault(ctx, killing(), measure.Release)
}

type faultWorkload func(context.Context, measure.Target, measure.Load, measure.Fault) (measure.Result, error)

func (t *trial) acrossFault(ctx context.Context, fault injury, run faultWorkload) (report.Sample, error) {
	// Long enough for the peers of a restarted node to reconnect, and out of step with any timer.
	t.load.Warmup = time.Second + rand.N(300*time.Millisecond)
	target := t.newTarget(nil)
	if etcd, is := target.(*etcdTarget); is {
		etcd.hedged = true
	}
	var victim *localcluster.Node
	var term uint64
	result, err := run(ctx, target, t.load, func(ctx context.Context) (start time.Time, err error) {
		if victim, term, err = t.cluster.settle(ctx); err != nil {
			return start, err
		}
		start = time.Now()
		return start, fault.harm(victim)
	})
	if err == nil {
		err = fault.heal(victim)
	}
	if err != nil {
		return report.Sample{}, err
	}
	_, newTerm, err := t.cluster.settle(ctx)
	if err == nil && newTerm <= term {
		err = fmt.Errorf("%w: the call was answered without an election", measure.ErrWrong)
	}
	return report.Sample{Value: milliseconds(result.Elapsed)}, err
}
