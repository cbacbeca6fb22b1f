package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/nemesis"
	"github.com/dfnode/dfnode/jepsen/internal/report"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
	"github.com/dfnode/dfnode/jepsen/internal/workload"
)

const (
	historyFile = "history.jsonl"
	reportFile  = "report.html"
)

// result is a judged run.
type result struct {
	report.Run
	dir string
}

// run plays one seed in a new directory, and judges it.
func (o options) run(ctx context.Context, seed uint64) (result, error) {
	header, workloads, faults, err := o.plan(seed)
	if err != nil {
		return result{}, err
	}
	dir, err := o.newDir(seed)
	if err != nil {
		return result{}, err
	}
	bed, err := testbed.Start(ctx, header, dir, filepath.Join(dir, historyFile))
	if err != nil {
		return result{}, err
	}
	if err := errors.Join(torment(ctx, bed, workloads, faults, o.recovery), bed.Close(), context.Cause(ctx)); err != nil {
		return result{}, fmt.Errorf("%w; what was recorded is in %s", err, dir)
	}
	return judge(dir)
}

func (o options) newDir(seed uint64) (string, error) {
	out, err := filepath.Abs(o.out)
	if err == nil {
		err = os.MkdirAll(out, 0o700)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(out, fmt.Sprintf("seed-%d-", seed))
}

// torment runs the workloads under faults, heals, and allows the cluster some time to finish their rounds.
func torment(ctx context.Context, bed *testbed.Testbed, workloads []workload.Workload, faults []nemesis.Fault, recovery time.Duration) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	tasks, ctx := errgroup.WithContext(ctx)
	go bed.NoteStalls(ctx)
	healed := make(chan struct{})
	for _, w := range workloads {
		tasks.Go(func() error { return w.Run(ctx, bed, healed) })
	}
	storm, calm := context.WithTimeout(ctx, bed.Duration)
	defer calm()
	tasks.Go(func() error { bed.SampleHashes(storm); return nil })
	tasks.Go(func() error {
		if err := errors.Join(nemesis.Run(storm, bed, faults), nemesis.FinishUpgrade(bed)); err != nil {
			return err
		}
		close(healed)
		time.AfterFunc(recovery, func() { giveUp(fmt.Errorf("not done %v after healing", recovery)) })
		return bed.Recover(ctx)
	})
	return tasks.Wait()
}

// judge checks the history in a run's directory, and writes its report there.
func judge(dir string) (result, error) {
	file, err := os.Open(filepath.Join(dir, historyFile))
	if err != nil {
		return result{}, err
	}
	defer file.Close()
	h, err := history.Read(file)
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", file.Name(), err)
	}
	workloads, err := choose("workload", workload.All(), h.Workloads, workloadNames)
	if err != nil {
		return result{}, err
	}
	var checks []check.Check
	for _, w := range workloads {
		checks = append(checks, w.Checks...)
	}
	r := result{Run: report.Run{History: h}, dir: dir}
	for _, c := range slices.Concat(checks, []check.Check{check.Replicas, check.Nodes, check.Progress}) {
		r.Verdicts = append(r.Verdicts, c.Judge(h))
	}
	return r, r.WritePage(filepath.Join(dir, reportFile))
}
