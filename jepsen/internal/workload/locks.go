package workload

import (
	"context"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/check"
	"github.com/dfnode/dfnode/tensor"
)

const (
	lockTurns  = 4 // for each client
	shortLease = 400 * time.Millisecond
)

var lockNames = []string{"x", "y", "z"}

// playLocks has every client lock names in any order and mark them. Some pause until their leases have
// run out, and then go on as if they had not. Others write with no lock at all.
func playLocks(r *round) error {
	for i := range clientCount {
		r.start(i, func(a *actor) (err error) {
			for n := 0; n < lockTurns && unforeseen(err) == nil && a.think(); n++ {
				if a.oneIn(4) {
					err = mark(a, 0, []string{lockNames[a.random.IntN(len(lockNames))]})
				} else {
					err = lockAndMark(a)
				}
			}
			return unforeseen(err)
		})
	}
	if err := r.wait(); err != nil {
		return err
	}
	auditor := r.as(0)
	err := auditor.record(r.ctx, check.ReadMarks, nil, func(ctx context.Context) (any, error) {
		found, err := auditor.client.ReadVariables(ctx, r.qualified(lockNames)...)
		marks := map[string][]int64{}
		for i, v := range found {
			marks[lockNames[i]] = marksOf(v)
		}
		return marks, err
	})
	for _, name := range r.qualified(lockNames) {
		if err == nil {
			err = unforeseen(auditor.client.Variable(name).Delete(r.ctx)) // an abandoned lock may still hold it
		}
	}
	return err
}

func (r *round) qualified(names []string) (all []string) {
	for _, name := range names {
		all = append(all, r.name+"/"+name)
	}
	return all
}

func marksOf(v client.VariableInfo) []int64 {
	marks, _ := tensor.ToSlice[int64](v.Value) // an absent variable has none
	return marks
}

func lockAndMark(a *actor) error {
	request := check.LockRequest{Lease: shortLease}
	for _, i := range a.random.Perm(len(lockNames))[:1+a.random.IntN(2)] {
		if request.Names = append(request.Names, lockNames[i]); !a.oneIn(3) {
			request.Writes = append(request.Writes, lockNames[i])
		}
	}
	var lock *client.Lock
	err := a.record(a.ctx, check.Acquire, request, a.anyManner(func(ctx context.Context) (_ any, err error) {
		if lock, err = a.client.AcquireLock(ctx, a.qualified(request.Names), request.Lease, client.WithWrites(a.qualified(request.Writes)...)); err != nil {
			return nil, err
		}
		return lock.Token(), nil
	}))
	if err != nil {
		return err
	}
	if err := mark(a, lock.Token(), request.Writes); unforeseen(err) != nil {
		return err
	}
	return a.record(a.ctx, check.Unlock, check.LockUse{Token: lock.Token()}, a.impatient(func(ctx context.Context) (any, error) {
		return nil, lock.Release(ctx)
	}))
}

// mark reads variables and writes them back with one more mark. Without a lock it does so on condition
// that they have not changed, and so can lose a mark only by passing another's lock.
func mark(a *actor, token uint64, names []string) error {
	ctx, cancel := context.WithTimeout(a.ctx, patience)
	defer cancel()
	found, err := a.client.ReadVariables(ctx, a.qualified(names)...)
	if err != nil {
		return err
	}
	if a.think(); token != 0 && !a.last && a.oneIn(4) {
		wait.For(a.ctx, shortLease+a.upTo(shortLease))
	}
	use, update := check.LockUse{Token: token, Mark: int64(a.next()), Names: names}, client.VariableUpdate{LockToken: token}
	for _, v := range found {
		update.Writes = append(update.Writes, client.AssignTo(v.Name, tensor.Vector(append(marksOf(v), use.Mark))))
		if token == 0 {
			update.If = append(update.If, client.IfVersion(v.Name, v.Version))
		}
	}
	return a.record(a.ctx, check.Mark, use, a.anyManner(func(ctx context.Context) (any, error) {
		_, err := a.client.UpdateVariables(ctx, update)
		return nil, err
	}))
}
