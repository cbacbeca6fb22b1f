package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Lock holds a set of names until it is released or its lease runs out. It belongs to its token, not to
// a Client, so another process may use it. It is safe for concurrent use.
//
// Its calls fail with [ErrLeaseLost] once it has ended.
type Lock struct {
	client *Client
	name   string // any one of its names
	token  uint64

	mu sync.Mutex
	// The lock was last known to last for lease, counted from no earlier than asked.
	asked time.Time
	lease time.Duration
}

// LockOption adjusts a request for a lock.
type LockOption func(*lockSettings)

type lockSettings struct{ request pb.AcquireLockRequest }

// WithWrites says which of the names will be written. Those are held exclusively, and the others shared,
// so with no names all are shared. Without this option, all are exclusive.
func WithWrites(names ...string) LockOption {
	return func(s *lockSettings) { s.request.Writes = &pb.LockWrites{Names: names} }
}

// NoWait fails with [ErrLocked] instead of waiting.
func NoWait() LockOption { return func(s *lockSettings) { s.request.NoWait = true } }

// WithHolder says who asks, for people to read in listings and errors.
func WithHolder(holder string) LockOption {
	return func(s *lockSettings) { s.request.Holder = holder }
}

// AcquireLock waits in line until it can have all the names at once, whatever their order. They are
// names of variables, which need not exist. The lock lasts for the lease unless it is extended; see
// [Lock.Hold].
//
// It never returns a lock whose lease ran out while the answer was on its way or this process was
// paused: it joins the line again instead. If ctx ends before it can tell, it fails and releases the
// lock, or leaves that to the lease.
func (c *Client) AcquireLock(ctx context.Context, names []string, lease time.Duration, options ...LockOption) (*Lock, error) {
	s := &lockSettings{request: pb.AcquireLockRequest{Names: names, Lease: durationpb.New(lease)}}
	for _, option := range options {
		option(s)
	}
	for {
		asked := time.Now()
		if caller.Resumes(ctx) {
			asked = time.Time{}
		}
		response, err := invoke[pb.AcquireLockResponse](ctx, c, pb.LockService_AcquireLock_FullMethodName, &s.request)
		if err != nil {
			return nil, err
		}
		l := &Lock{client: c, name: names[0], token: response.GetToken(), asked: asked, lease: lease}
		switch err := l.refresh(ctx); {
		case err == nil:
			return l, nil
		case !errors.Is(err, ErrLeaseLost):
			_ = l.releaseAfter(ctx) // or else its lease ends it
			return nil, givenUp(ctx, err)
		}
	}
}

// givenUp is the error of a lock that was granted but could not be confirmed. That a renewal's outcome
// is unknown is of no use to a caller who never gets the token.
func givenUp(ctx context.Context, err error) error {
	if !errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	err = fault.Unreachable.Errorf("the lock was given up, since the cluster did not confirm it in time")
	if ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", err, ctx.Err())
	}
	return publicError(err)
}

// Lock returns the lock that a token and any one of its names stand for, without asking whether it lasts.
func (c *Client) Lock(name string, token uint64) *Lock {
	return &Lock{client: c, name: name, token: token}
}

// Token is above that of every lock granted before. Pass it on with what the lock protects, so that a
// holder which has been replaced can be refused.
func (l *Lock) Token() uint64 { return l.token }

// Extend makes the lock last at least d from now.
func (l *Lock) Extend(ctx context.Context, d time.Duration) error {
	asked, resumed := time.Now(), caller.Resumes(ctx)
	_, err := invoke[pb.ExtendLockResponse](ctx, l.client, pb.LockService_ExtendLock_FullMethodName,
		&pb.ExtendLockRequest{Name: l.name, Token: l.token, Duration: durationpb.New(d)})
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && !resumed && asked.Add(d).After(l.asked.Add(l.lease)) {
		l.asked, l.lease = asked, d
	}
	return err
}

// Release frees all the names.
func (l *Lock) Release(ctx context.Context) error {
	_, err := invoke[pb.ReleaseLockResponse](ctx, l.client, pb.LockService_ReleaseLock_FullMethodName,
		&pb.ReleaseLockRequest{Name: l.name, Token: l.token})
	return err
}

// LockInfo is a name that is held or waited for.
type LockInfo struct {
	Name                     string
	HolderCount, WaiterCount int
	// Holders and Waiters have the first 16 of each, in the order of their requests.
	Holders, Waiters []LockClaim
}

// LockClaim is a request's hold on a name, or its place in that name's line.
type LockClaim struct {
	// Holder is what [WithHolder] gave.
	Holder    string
	Exclusive bool
	// Age is how long it has held the name, or waited for it.
	Age time.Duration
	// Token, and what remains of the lease, are zero while it waits.
	Token     uint64
	ExpiresIn time.Duration
}

// Locks yields, in order, the names that start with prefix and are held or waited for.
func (c *Client) Locks(ctx context.Context, prefix string) iter.Seq2[LockInfo, error] {
	claim := func(m *pb.LockClaim) LockClaim {
		return LockClaim{Holder: m.GetHolder(), Exclusive: m.GetExclusive(), Age: m.GetAge().AsDuration(), Token: m.GetToken(), ExpiresIn: m.GetExpiresIn().AsDuration()}
	}
	info := func(m *pb.LockedName) LockInfo {
		return LockInfo{
			Name: m.GetName(), HolderCount: int(m.GetHolderCount()), WaiterCount: int(m.GetWaiterCount()),
			Holders: convertAll(m.GetHolders(), claim), Waiters: convertAll(m.GetWaiters(), claim),
		}
	}
	return paged(info, func(token string) ([]*pb.LockedName, string, error) {
		response, err := invoke[pb.ListLocksResponse](ctx, c, pb.LockService_ListLocks_FullMethodName,
			&pb.ListLocksRequest{Prefix: prefix, PageToken: token})
		return response.GetLocks(), response.GetNextPageToken(), err
	})
}
