package ops

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/lock"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// A request waits on a set of names, so all locks are one object. It exists while it holds any.
const (
	lockTables    fsm.Kind[lockObject] = "lock table"
	lockTableName string               = "variables"
)

var lockMethods = []fsm.Method{
	fsm.Write(acquireLock),
	fsm.Write(extendLock),
	fsm.Write(releaseLock),
	fsm.Read(listLocks),
}

type lockObject struct{ *lock.Table }

func loadLocks(r *record.Reader) fsm.Object { return lockObject{lock.Load(r)} }

func (l lockObject) Clone() fsm.Object { return lockObject{l.Copy()} }

func (l lockObject) Forget(_ *fsm.Tx, ticket uint64) string { return l.Withdraw(ticket) }

func (l lockObject) AfterRestore(*fsm.Tx) { l.ReleaseAll() }

func (l lockObject) Proceed(t *fsm.Tx) {
	for _, grant := range l.Advance(t.Now, t.NextRevision) {
		t.Answer(grant.Ticket, fsm.Respond(&pb.AcquireLockResponse{Token: grant.Token}))
	}
	if l.Empty() {
		t.RemoveObject(lockTables.Key(lockTableName))
	}
}

// viewLocks returns the table to look at, or nil while there are no locks.
func viewLocks(s *fsm.State) *lock.Table {
	l, _ := lockTables.Find(s, lockTableName)
	return l.Table
}

// changeLocks makes the table first if need be.
func changeLocks(t *fsm.Tx, change func(*lock.Table) error) error {
	if l, err := lockTables.Edit(t, lockTableName); err == nil {
		return change(l.Table)
	}
	table := lock.New()
	if err := change(table); err != nil {
		return err
	}
	return lockTables.Create(t, lockTableName, lockObject{table}, "")
}

// checkLocks fails unless the lock with the token, if one is given, is held, and no lock forbids a write.
func checkLocks(s *fsm.State, token uint64, writes []*pb.VariableWrite) error {
	table := viewLocks(s)
	if table == nil && token == 0 {
		return nil
	} else if table == nil {
		table = lock.New()
	}
	if token != 0 && !faulthook.Planted(faulthook.NoFencing) {
		if err := table.CheckHeld(token); err != nil {
			return err
		}
	}
	for _, w := range writes {
		if err := table.CheckWrite(w.Name, token); err != nil {
			return err
		}
	}
	return nil
}

func acquireLock(t *fsm.Tx, request *pb.AcquireLockRequest) (fsm.Outcome, error) {
	lease, leaseErr := wire.Duration("lease", request.Lease)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	writes := request.Names
	if request.Writes != nil {
		writes = request.Writes.Names
	}
	wanted, err := lock.NewRequest(request.Names, writes, lease, request.Holder)
	if err := cmp.Or(leaseErr, timeoutErr, err); err != nil {
		return fsm.Outcome{}, err
	}
	if err := t.RoomFor(wanted.Size()); err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Parked(lockTables.Key(lockTableName), timeout), changeLocks(t, func(table *lock.Table) error {
		return table.Acquire(t.Now, t.Ticket(), wanted, !request.NoWait)
	})
}

func extendLock(t *fsm.Tx, request *pb.ExtendLockRequest) (fsm.Outcome, error) {
	lease, err := wire.PositiveDuration("duration", request.Duration)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.ExtendLockResponse{}), changeLocks(t, func(table *lock.Table) error {
		return table.Extend(request.Name, request.Token, t.Now+lease)
	})
}

func releaseLock(t *fsm.Tx, request *pb.ReleaseLockRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.ReleaseLockResponse{}), changeLocks(t, func(table *lock.Table) error {
		return table.Release(request.Name, request.Token)
	})
}

func listLocks(s *fsm.State, request *pb.ListLocksRequest) (proto.Message, error) {
	names := cmp.Or(viewLocks(s), lock.New()).Names(s.Now, request.Prefix, request.PageToken)
	items, next, err := pageOf(request.PageSize, names, (*pb.LockedName).GetName)
	return &pb.ListLocksResponse{Locks: items, NextPageToken: next}, err
}
