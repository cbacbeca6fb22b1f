package replog

import (
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/internal/wait"
)

// StateMachine is what replication needs of the state. Its methods are those of fsm.Machine.
type StateMachine interface {
	Apply(index, term uint64, data []byte) (any, error)
	Freeze() io.WriterTo
	Restore(io.Reader) error
	Index() uint64
	Size() int64
	Levels() (current, known uint32)
}

// replica is the raft.FSM. Raft calls it from one goroutine at a time.
type replica struct {
	log     *Log
	applied wait.Wakeup
	// broken is set once the state has missed an entry; it must not move on or be saved.
	broken error
}

// Apply returns the state machine's result or an error.
func (r *replica) Apply(entry *raft.Log) any {
	if r.broken != nil {
		return r.broken
	}
	r.log.Witness.sawCommitted(storage.Position{Term: entry.Term, Index: entry.Index})
	result, err := r.log.State.Apply(entry.Index, entry.Term, entry.Data)
	if err != nil {
		return r.fail(fmt.Errorf("applying log entry %d: %w", entry.Index, err))
	}
	r.applied.Signal()
	return result
}

func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if r.broken != nil {
		return nil, r.broken
	}
	return frozenState{r.log.State.Freeze(), r.log.cfg.SnapshotSaves}, nil
}

func (r *replica) Restore(snapshot io.ReadCloser) error {
	if r.broken != nil {
		return r.broken
	}
	defer observeSince(r.log.cfg.SnapshotLoads, time.Now())
	if err := r.log.State.Restore(snapshot); err != nil {
		return r.fail(fmt.Errorf("restoring the snapshot in %s: %w", r.log.cfg.DataDir, err))
	}
	event := "installed a snapshot from the leader"
	if r.log.running.Load() == nil {
		event = "loaded the saved state"
	}
	r.log.logger.Info(event, "index", r.log.State.Index(), "state_bytes", r.log.State.Size())
	return nil
}

func (r *replica) fail(err error) error {
	r.broken = err
	r.log.cfg.Stop(err)
	return err
}

type frozenState struct {
	view  io.WriterTo
	saves prometheus.Observer
}

// Persist leaves it to Raft to close or cancel the sink.
func (s frozenState) Persist(sink raft.SnapshotSink) error {
	defer observeSince(s.saves, time.Now())
	_, err := s.view.WriteTo(sink)
	return err
}

func (frozenState) Release() {}

func observeSince(h prometheus.Observer, start time.Time) { h.Observe(time.Since(start).Seconds()) }
