// Package faulthook is where the fault-injection harness reaches into a process. Only a build with
// the tag "faults" has the hooks. In any other, each function here is an inlined no-op, and code
// behind [Planted] is compiled away.
package faulthook

// Bug names a deliberate mistake, which shows that the harness can catch its kind.
type Bug string

// The planted bugs. The harness's table says what each does.
const (
	AckBeforeCommit        Bug = "ack-before-commit"
	StaleFollowerReads     Bug = "stale-follower-reads"
	TrustsItsLead          Bug = "trusts-its-lead"
	NoSideSync             Bug = "no-sync-of-side-files"
	NoRetryTable           Bug = "no-retry-table"
	SnapshotForgetsWaiters Bug = "snapshot-forgets-waiters"
	OldCopyVotes           Bug = "old-copy-votes"
	NoSync                 Bug = "no-sync-to-disk"
	TrustsClockJumps       Bug = "trusts-clock-jumps"
	EarlyRelease           Bug = "sync-releases-early"
	ElectionEvicts         Bug = "election-evicts-tasks"
	IgnoresConditions      Bug = "update-ignores-conditions"
	NoFencing              Bug = "ended-lock-writes"
	HalfAPush              Bug = "half-a-push"
	NewRulesAtOldLevel     Bug = "new-rules-at-old-level"
	RaisesLevelEarly       Bug = "raises-level-early"
	ServesTheDead          Bug = "serves-the-dead"
)

// Bugs returns them all.
func Bugs() []Bug {
	return []Bug{
		AckBeforeCommit, StaleFollowerReads, NoRetryTable, SnapshotForgetsWaiters, OldCopyVotes, NoSync, TrustsClockJumps, EarlyRelease,
		ElectionEvicts, IgnoresConditions, NoFencing, HalfAPush, NewRulesAtOldLevel, RaisesLevelEarly, ServesTheDead,
		TrustsItsLead, NoSideSync,
	}
}
