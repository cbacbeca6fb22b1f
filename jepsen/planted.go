package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/jepsen/internal/report"
)

// plantedBug is a mistake, the run that exposes it, and the checks of which one must say so.
type plantedBug struct {
	name                        faulthook.Bug
	mistake                     string
	workloads, faults, caughtBy string
}

var plantedBugs = []plantedBug{
	{faulthook.AckBeforeCommit, "a leader counts a follower that it cannot reach as having the entry", "barrier,pipeline", "partition-leader", "barrier,pipeline"},
	{faulthook.StaleFollowerReads, "a follower answers reads from its own replica", "barrier", "delay", "barrier"},
	{faulthook.TrustsItsLead, "a leader that is cut off stays in office, and serves reads without a round of heartbeats", "barrier,bank", "partition-leader", "barrier,totals"},
	{faulthook.NoRetryTable, "a write that is sent again runs again", "barrier,pipeline", "cut-replies", "barrier,pipeline"},
	{faulthook.SnapshotForgetsWaiters, "a restored snapshot has no waiting calls", "barrier,pipeline", "kill-minority", "replicas"},
	{faulthook.NoSync, "the Raft log is written and never synced", "barrier,pipeline", "power-loss-all", "barrier,pipeline,nodes"},
	{faulthook.NoSideSync, "large entries are written beside the log and never synced", "barrier,pipeline", "power-loss-all", "barrier,pipeline,nodes"},
	{faulthook.OldCopyVotes, "a node started from an old copy of its directory votes at once", "barrier,pipeline", "roll-back", "barrier,pipeline,nodes"},
	{faulthook.TrustsClockJumps, "log time follows a jump of the clock", "barrier", "clock-jump", "barrier"},
	{faulthook.EarlyRelease, "a sync point does not wait for its last party", "sync", "kill-leader", "sync"},
	{faulthook.ElectionEvicts, "a new leader takes every task to have been silent all along", "jobs", "kill-leader", "liveness"},
	{faulthook.IgnoresConditions, "an update of variables does not test its conditions", "bank", "kill-leader", "totals"},
	{faulthook.NoFencing, "a write under a lock that has ended is made", "locks", "pause-leader", "locks"},
	{faulthook.HalfAPush, "a push that does not fit keeps its first value", "list", "kill-leader", "list"},
	{faulthook.ServesTheDead, "a wait consumes without a sign of life from its caller", "gone", "kill-leader", "gone"},
	{faulthook.NewRulesAtOldLevel, "an upgraded node follows the new rules before the level has risen", "barrier,pipeline", "upgrade", "replicas"},
	{faulthook.RaisesLevelEarly, "a leader raises the level without the members that do not know it", "barrier", "upgrade", "nodes"},
}

func bugNames(b plantedBug) []string { return []string{string(b.name)} }

// Whether a run meets a bug is a matter of timing, so each gets a few.
const (
	huntSeeds    = 6
	huntDuration = 10 * time.Second
	huntRecovery = 10 * time.Second
)

// hunt runs each bug until it is caught.
func (o options) hunt(ctx context.Context, out io.Writer, bugs []plantedBug) error {
	missed := 0
	for _, bug := range bugs {
		fmt.Fprintf(out, "%s: %s\n", bug.name, bug.mistake)
		caught, err := o.catch(ctx, out, bug)
		if err != nil {
			return err
		}
		if !caught {
			missed++
			fmt.Fprintf(out, "  NOT CAUGHT in %d runs\n", huntSeeds)
		}
	}
	fmt.Fprintf(out, "\ncaught %d of %d planted bugs\n", len(bugs)-missed, len(bugs))
	if missed > 0 {
		return errFailed
	}
	return nil
}

func (o options) hunting(bug plantedBug) options {
	o.bug, o.workloads, o.faults = string(bug.name), strings.Split(bug.workloads, ","), strings.Split(bug.faults, ",")
	o.nodes, o.duration, o.recovery = 3, huntDuration, huntRecovery
	return o
}

func (o options) catch(ctx context.Context, out io.Writer, bug plantedBug) (caught bool, err error) {
	for tried := range uint64(huntSeeds) {
		r, err := o.hunting(bug).run(ctx, o.seed+tried)
		if err != nil {
			return false, err
		}
		if i := slices.IndexFunc(r.Verdicts, func(v check.Verdict) bool {
			return v.Examined > 0 && v.Violations > 0 && slices.Contains(strings.Split(bug.caughtBy, ","), v.Name)
		}); i >= 0 {
			fmt.Fprintf(out, "  caught in run %d by %s: %s\n  %s\n", tried+1, r.Verdicts[i].Name, report.Line(r.Verdicts[i].First[0].Text), r.page())
			return true, nil
		}
		if err := os.RemoveAll(r.dir); err != nil {
			return false, err
		}
	}
	return false, nil
}
