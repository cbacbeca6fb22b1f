package maintain

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/dfnode/dfnode/cluster/replog"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/backup"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var errRestoreInterrupted = fault.Unreachable.Errorf("the leader changed during the upload; nothing was restored")

// SaveBackup writes a backup file. Unless stale, the node must lead, and the file holds every write
// acknowledged before the call; [replog.ErrNotLeader] comes before the first byte. The log goes on meanwhile.
func (m *Maintainer) SaveBackup(ctx context.Context, w io.Writer, stale bool) error {
	if stale && m.log.ClusterID() == "" {
		return fault.Precondition.Errorf("%s has no cluster yet, and so no state to save", m.cfg.Name)
	} else if !stale {
		if term, err := m.log.Serving(); err != nil || term.Service.Barrier(ctx) != nil {
			return replog.ErrNotLeader
		}
	}
	view := m.machine.Freeze().ForBackup()
	summary := view.Summary()
	if stale && summary.Index == 0 {
		return fault.Precondition.Errorf("%s has applied nothing since it started, so its backup would be empty; see dfnode recover", m.cfg.Name)
	}
	return backup.Write(w, backup.Info{
		ClusterID: m.log.ClusterID(), Index: summary.Index, SavedAt: time.Now().UTC().Truncate(time.Second), Version: m.cfg.Version,
		FormatLevel: summary.Level, StateBytes: summary.Bytes, Objects: summary.Objects,
	}, view)
}

// RestoreBackup replaces the state with that of a backup file, which it opens once this node has proved
// to lead; [replog.ErrNotLeader] comes before that.
//
// The state goes through the log in pieces, while the cluster serves, and one last entry swaps it in on
// every replica. Raft's own Restore commits nothing, so the replicas would split if its leader died.
func (m *Maintainer) RestoreBackup(ctx context.Context, force bool, open func() (io.Reader, error)) error {
	term, err := m.log.Serving()
	if err != nil || term.Service.Barrier(ctx) != nil {
		return replog.ErrNotLeader
	}
	if err := m.machine.CheckRestore(0, 0, force); err != nil {
		return err
	}
	file, err := open()
	if err != nil {
		return err
	}
	state, err := backup.NewReader(file)
	if err != nil {
		return err
	}
	r := restoration{Maintainer: m, term: term, info: state.Info, force: force, id: rand.Uint64()}
	if err := r.upload(state); err != nil {
		r.abandon()
		return err
	}
	return r.swap(ctx)
}

type restoration struct {
	*Maintainer
	term  *replog.Term
	info  backup.Info
	force bool
	id    uint64
}

func (r restoration) upload(state io.Reader) error {
	var buffer bytes.Buffer
	var total int64
	for number := uint64(0); ; number++ {
		buffer.Reset()
		size, readErr := io.CopyN(&buffer, state, backup.PieceBytes)
		whole := errors.Is(readErr, io.EOF)
		if readErr != nil && !whole {
			return readErr
		}
		// The pieces are held in memory, so the file's own word on its size is not enough.
		total += size
		if err := r.check(max(r.info.StateBytes, total/2)); err != nil {
			return err
		}
		if !r.term.Serves() {
			return errRestoreInterrupted
		}
		piece := &statepb.RestorePiece{Upload: r.id, Number: number, Data: buffer.Bytes()}
		refusal, err := control(r.term, &statepb.Control{Command: &statepb.Control_RestorePiece{RestorePiece: piece}})
		if err != nil {
			return errRestoreInterrupted
		}
		if refusal != nil || whole {
			return refusal
		}
	}
}

func (r restoration) check(stateBytes int64) error {
	if room := fsm.WithReserve(r.cfg.MaxStateBytes); stateBytes > room {
		return fault.Limit.Errorf("the backup holds at least %d bytes, over the %d that the leader's memory allows for the state", stateBytes, room)
	}
	return r.machine.CheckRestore(r.info.FormatLevel, stateBytes, r.force)
}

// abandon frees the pieces. If it cannot, the next term does.
func (r restoration) abandon() {
	if r.term.Serves() {
		_, _ = control(r.term, &statepb.Control{Command: &statepb.Control_AbandonUpload{AbandonUpload: r.id}})
	}
}

// swap ends the term's service around the entry that restores. All that a leader keeps beside the state,
// its sessions, waiting reads, watch over tasks and clock, thus starts afresh from the restored one.
func (r restoration) swap(ctx context.Context) error {
	term, unlock, err := r.log.LockChanges(ctx)
	if err != nil {
		r.abandon()
		return errRestoreInterrupted
	}
	defer unlock()
	if term != r.term || !term.Serves() {
		return errRestoreInterrupted
	}
	term.StopService()
	<-term.Served
	restore := &statepb.Restore{Upload: r.id, Force: r.force, Clock: wallClock(), Seed: rand.Uint64()}
	refusal, err := commitControl(term.Context, term.Proposer, &statepb.Control{Command: &statepb.Control_Restore{Restore: restore}})
	if term.Leads() {
		_ = r.log.Transport.Nominate(r.log.ID) // fails only if the node is stopping
	}
	if err != nil {
		return fault.OutcomeUnknown.Errorf("outcome unknown: the leader changed, and the backup is restored on every node or on none: %v", err)
	}
	if refusal == nil {
		r.logger.Warn("restored a backup", "from_cluster", r.info.ClusterID, "index", r.info.Index, "saved_at", r.info.SavedAt)
	}
	return refusal
}

func wallClock() uint64 { return uint64(max(time.Now().UnixMicro(), 0)) }
