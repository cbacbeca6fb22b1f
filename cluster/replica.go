package cluster

import (
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/replog/storage"
	"github.com/dfnode/dfnode/fsm"
)

// stateMachine is what replication needs of the state. Its methods are those of fsm.Machine.
type stateMachine interface {
	Apply(index, term uint64, data []byte) (any, error)
	Freeze() io.WriterTo
	Restore(io.Reader) error
	Index() uint64
	Size() int64
	Levels() (current, known uint32)
}

// replica is the raft.FSM. Raft calls it from one goroutine at a time.
type replica struct {
	node    *Node
	applied wakeup
	// broken is set once the state has missed an entry; it must not move on or be saved.
	broken error
}

// Apply returns the state machine's result or an error.
func (r *replica) Apply(entry *raft.Log) any {
	if r.broken != nil {
		return r.broken
	}
	r.node.witness.sawCommitted(storage.Position{Term: entry.Term, Index: entry.Index})
	result, err := r.node.state.Apply(entry.Index, entry.Term, entry.Data)
	if err != nil {
		return r.fail(fmt.Errorf("applying log entry %d: %w", entry.Index, err))
	}
	if applied, ok := result.(*fsm.Result); ok && applied.Audited != nil {
		r.node.audit.begin(applied.Audited)
	}
	r.applied.signal()
	return result
}

func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if r.broken != nil {
		return nil, r.broken
	}
	return frozenState{r.node.state.Freeze(), r.node.metrics}, nil
}

func (r *replica) Restore(snapshot io.ReadCloser) error {
	if r.broken != nil {
		return r.broken
	}
	defer observeSince(r.node.metrics.snapshotLoad, time.Now())
	if err := r.node.state.Restore(snapshot); err != nil {
		return r.fail(fmt.Errorf("restoring the snapshot in %s: %w", r.node.cfg.DataDir, err))
	}
	event := "installed a snapshot from the leader"
	if r.node.running.Load() == nil {
		event = "loaded the saved state"
	}
	r.node.logger.Info(event, "index", r.node.state.Index(), "state_bytes", r.node.state.Size())
	return nil
}

func (r *replica) fail(err error) error {
	r.broken = err
	r.node.stop(err)
	return err
}

type frozenState struct {
	view    io.WriterTo
	metrics *metrics
}

// Persist leaves it to Raft to close or cancel the sink.
func (s frozenState) Persist(sink raft.SnapshotSink) error {
	defer observeSince(s.metrics.snapshotSave, time.Now())
	_, err := s.view.WriteTo(sink)
	return err
}

func (frozenState) Release() {}
