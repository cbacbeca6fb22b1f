package fsm

import (
	"context"
	"io"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// Machine is one replica. It is safe for concurrent use.
//
// It holds its state behind an interface, as View does. Otherwise the compiler would build the state's
// dozens of generic trees again in each package that imports this one, which doubles the time of a build.
type Machine struct{ replica }

// New returns an empty replica that knows the format levels up to the one given.
//
//go:noinline
func New(table *Table, level uint32) *Machine { return &Machine{newMachine(table, level)} }

type replica interface {
	// Apply applies the entry that Raft logged at an index and term. After an error the node must stop.
	Apply(index, term uint64, data []byte) (*Result, error)
	// Read runs a method that changes nothing. If there is nothing to answer yet, it returns the topics
	// whose change is worth another try. Ages count up to now, if that is later than log time; no timer may be due by then.
	Read(call *pb.Call, now time.Duration) (Reply, NotYet)
	// Levels returns the format level that the cluster works at, and the highest that this replica knows.
	Levels() (current, known uint32)
	// CheckWrite says why a write may not be logged at the cluster's level, or returns nil.
	CheckWrite(call *pb.Call) *NotCovered
	// LiveTasks returns the live tasks of every job. Result.Tasks tells of the changes from then on.
	LiveTasks() (tasks []LiveTask)
	// Index returns the index of the last entry applied.
	Index() uint64
	// Size estimates the bytes of memory that the state takes, with the pieces of a restore.
	Size() int64
	// Time returns log time, and when the next timer is due, which is ordered.Never if there is none.
	Time() (now, next time.Duration)
	// Freeze returns the present state, in constant time.
	Freeze() *View
	// FreezeAt returns the first state from now on whose index is at least the one given.
	FreezeAt(ctx context.Context, index uint64) (*View, error)
	// CheckRestore says why a backup of a level and size could not replace the state as it is now, or nil.
	CheckRestore(level uint32, bytes int64, force bool) error
	// Recover makes the state fit to serve again although the entries that followed it are lost, just as a
	// restore does for a backup. Clock and seed are those of a statepb.Restore.
	Recover(index, clock, seed uint64)
	// Restore replaces the state with a snapshot's. If it fails, the state is as it was.
	Restore(snapshot io.Reader) error
	// Count turns the counting of calls and evictions on or off. Only a leader counts, so that the nodes'
	// counts add up to the cluster's, and a replayed log adds nothing.
	Count(on bool)
	// Stats takes time in proportion to the number of jobs.
	Stats() Stats
}

// View is the state at one index. It can be read while the Machine goes on.
type View struct{ frozen }

type frozen interface {
	// Summary describes the view.
	Summary() Summary
	// ForBackup returns the view without the pieces of a restore that is under way.
	ForBackup() *View
	// Index returns the index of the last entry in the view.
	Index() uint64
	// WriteTo writes a snapshot.
	WriteTo(w io.Writer) (int64, error)
	// Hash returns a digest of the state. It leaves out the wording of replies, which may differ between releases.
	Hash() string
}
