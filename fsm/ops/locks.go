package fsm

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/lock"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// A request waits on a set of names, so all locks are one object. It exists while it holds any.
const (
	lockTables    kind[lockObject] = "lock table"
	lockTableName string           = "variables"
)

var lockMethods = []method{
	write(pb.LockService_AcquireLock_FullMethodName, free, acquireLock),
	write(pb.LockService_ExtendLock_FullMethodName, free, extendLock),
	write(pb.LockService_ReleaseLock_FullMethodName, free, releaseLock),
	read(pb.LockService_ListLocks_FullMethodName, listLocks),
}

type lockObject struct{ *lock.Table }

func loadLocks(r *record.Reader) object { return lockObject{lock.Load(r)} }

func (l lockObject) copy() object { return lockObject{l.Copy()} }

func (l lockObject) withdraw(_ *tx, ticket uint64) string { return l.Withdraw(ticket) }

func (l lockObject) restored(*tx) { l.ReleaseAll() }

func (l lockObject) advance(t *tx) {
	for _, grant := range l.Advance(t.now, t.nextRevision) {
		t.answer(grant.Ticket, respond(&pb.AcquireLockResponse{Token: grant.Token}))
	}
	if l.Empty() {
		t.removeObject(lockTables.key(lockTableName))
	}
}

// viewLocks returns the table to look at, or nil while there are no locks.
func (s *state) viewLocks() *lock.Table {
	if held, ok := s.objects.Get(lockTables.key(lockTableName)); ok {
		return held.object.(lockObject).Table
	}
	return nil
}

// changeLocks makes the table first if need be.
func (t *tx) changeLocks(change func(*lock.Table) error) error {
	if l, err := lockTables.edit(t, lockTableName); err == nil {
		return change(l.Table)
	}
	table := lock.New()
	if err := change(table); err != nil {
		return err
	}
	return lockTables.create(t, lockTableName, lockObject{table}, "")
}

// checkLocks fails unless the lock with the token, if one is given, is held, and no lock forbids a write.
func (s *state) checkLocks(token uint64, writes []*pb.VariableWrite) error {
	table := s.viewLocks()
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

func acquireLock(t *tx, request *pb.AcquireLockRequest) (outcome, error) {
	lease, leaseErr := wire.Duration("lease", request.Lease)
	timeout, timeoutErr := wire.Duration("timeout", request.Timeout)
	writes := request.Names
	if request.Writes != nil {
		writes = request.Writes.Names
	}
	wanted, err := lock.NewRequest(request.Names, writes, lease, request.Holder)
	if err := cmp.Or(leaseErr, timeoutErr, err); err != nil {
		return outcome{}, err
	}
	if err := t.roomFor(wanted.Size()); err != nil {
		return outcome{}, err
	}
	return parked(lockTables.key(lockTableName), timeout), t.changeLocks(func(table *lock.Table) error {
		return table.Acquire(t.now, t.ticket(), wanted, !request.NoWait)
	})
}

func extendLock(t *tx, request *pb.ExtendLockRequest) (outcome, error) {
	lease, err := wire.PositiveDuration("duration", request.Duration)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.ExtendLockResponse{}), t.changeLocks(func(table *lock.Table) error {
		return table.Extend(request.Name, request.Token, t.now+lease)
	})
}

func releaseLock(t *tx, request *pb.ReleaseLockRequest) (outcome, error) {
	return done(&pb.ReleaseLockResponse{}), t.changeLocks(func(table *lock.Table) error {
		return table.Release(request.Name, request.Token)
	})
}

func listLocks(s *state, request *pb.ListLocksRequest) (proto.Message, error) {
	names := cmp.Or(s.viewLocks(), lock.New()).Names(s.now, request.Prefix, request.PageToken)
	items, next, err := pageOf(request.PageSize, names, (*pb.LockedName).GetName)
	return &pb.ListLocksResponse{Locks: items, NextPageToken: next}, err
}
