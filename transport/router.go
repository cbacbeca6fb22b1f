package transport

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/metadata"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// forwardedHeader holds the cluster ID of a node that forwards. A stream is forwarded once at most.
	forwardedHeader = "dfnode-forwarded"
	// ownerHeader says whose stream a node forwards. That node has authorized its calls.
	ownerHeader = "dfnode-owner-bin"
	// routeWait is how long a stream may wait for a leader. Holding it lets a client start the moment
	// one is elected; refusing it soon lets the client say that there is no quorum.
	routeWait  = 400 * time.Millisecond
	routeRetry = 10 * time.Millisecond
	// greetingLimit gives up on a leader that is frozen but not yet replaced.
	greetingLimit = 2 * time.Second
)

// router finds the leader for a stream. It keeps no state: when the route breaks, so does the
// stream, and the caller sends its calls again.
type router struct{ node *cluster.Node }

// open returns a stream to the leader that lasts no longer than ctx, and carries what its principal may do.
func (r router) open(ctx context.Context) (wire.Stream, *pb.Leader, error) {
	principal := access.From(ctx)
	owner, from := principal.Owner(), metadata.ValueFromIncomingContext(ctx, forwardedHeader)
	if named := metadata.ValueFromIncomingContext(ctx, ownerHeader); len(from)+len(named) > 0 && !principal.IsNode() {
		return nil, nil, fault.Denied.Errorf("permission denied: %q is not a node, and only nodes forward calls", principal.Name)
	} else if len(named) > 0 && principal != nil {
		owner = named[0]
	}
	stream, leader, err := r.route(ctx, owner, from)
	if err != nil {
		return nil, nil, err
	}
	return principal.Authorize(stream), leader, nil
}

func (r router) route(ctx context.Context, owner string, from []string) (wire.Stream, *pb.Leader, error) {
	if len(from) > 0 && !slices.Contains(from, r.node.Log.ClusterID()) {
		return nil, nil, fault.NoQuorum.Errorf("the leader's address is now that of another cluster's node")
	}
	giveUp := time.After(routeWait)
	for {
		leader, known, changed := r.node.Peers.Leader()
		problem := "it knows of no leader"
		if leader.Self {
			if session, serving := r.node.Service.OpenSession(ctx, owner); serving {
				return session, &pb.Leader{Id: leader.Name, Address: leader.Address, Term: r.term()}, nil
			}
		} else if known && len(from) == 0 {
			stream, err := r.forward(metadata.AppendToOutgoingContext(ctx, ownerHeader, owner), leader, changed)
			if err == nil || fault.Limit.Has(err) {
				return stream, stream.Leader, err
			}
			problem = "it cannot reach the leader " + leader.Name
		}
		select {
		case <-changed:
		case <-time.After(routeRetry):
		case <-giveUp:
			return nil, nil, fault.NoQuorum.Errorf("%s", problem)
		case <-ctx.Done():
			return nil, nil, fault.From(context.Cause(ctx))
		}
	}
}

func (r router) term() uint64 { return r.node.Log.Dir.Log.Progress().Term }

// forward opens a stream to a leader, which ends as soon as this node stops believing in it.
func (r router) forward(ctx context.Context, leader members.Member, changed <-chan struct{}) (dial.Greeted, error) {
	conn, err := r.node.Peers.Conn(leader.Address)
	if err != nil {
		return dial.Greeted{}, err
	}
	life, end := context.WithCancel(metadata.AppendToOutgoingContext(ctx, forwardedHeader, r.node.Log.ClusterID()))
	go func() {
		defer end()
		select {
		case <-changed:
		case <-life.Done():
		}
	}()
	attempt, cancel := context.WithTimeout(life, greetingLimit)
	defer cancel()
	stream, err := dial.OpenPieces(attempt, life, conn)
	if err != nil {
		end()
	}
	return stream, err
}

// connect is the Connector of the node's own caller.
func (r router) connect(ctx context.Context, report func(error)) (wire.Stream, error) {
	for ctx.Err() == nil {
		stream, _, err := r.open(ctx)
		if err == nil {
			return stream, nil
		}
		if fault.Limit.Has(err) {
			report(err)
			wait.For(ctx, routeWait)
		} else {
			report(fault.NoQuorum.Errorf("no quorum: the node was reached, but %v", err))
		}
	}
	return nil, ctx.Err()
}
