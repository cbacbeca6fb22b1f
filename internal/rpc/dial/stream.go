package dial

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Greeted is a stream whose first response has come.
type Greeted struct {
	wire.Stream
	Leader *pb.Leader
	// Close ends the stream.
	Close context.CancelFunc
}

// Open opens a stream that lasts as long as life, and waits for its greeting as long as ctx lasts.
func Open(ctx, life context.Context, conn *grpc.ClientConn) (Greeted, error) {
	return greet(ctx, life, func(life context.Context) (wire.Stream, error) {
		return pb.NewStreamServiceClient(conn).Stream(life, grpc.MaxCallRecvMsgSize(wire.MaxStreamResponseBytes))
	})
}

func greet(ctx, life context.Context, open func(life context.Context) (wire.Stream, error)) (Greeted, error) {
	life, end := context.WithCancel(life)
	spare := context.AfterFunc(ctx, end)
	var greeting *pb.StreamResponse
	stream, err := open(life)
	if err == nil {
		greeting, err = stream.Recv()
	}
	if !spare() {
		err = ctx.Err()
	}
	if err != nil {
		end()
		return Greeted{}, err
	}
	return Greeted{stream, greeting.GetLeader(), end}, nil
}

// Connect returns a stream to the leader that lasts as long as ctx, directly if the leader is one
// of the endpoints. It keeps trying, and tells report why it has none yet.
func (n *Nodes) Connect(ctx context.Context, report func(outage error)) (wire.Stream, error) {
	var losers streams
	open := Open
	if n.fellSilent.Swap(false) {
		open = OpenPieces
	}
	stream, node, err := First(ctx, n, func(attempt context.Context, conn *grpc.ClientConn) (*Greeted, error) {
		greeted, err := open(attempt, ctx, conn)
		if err != nil {
			return nil, err
		}
		losers.add(&greeted)
		return &greeted, nil
	}, report)
	losers.closeAllBut(stream)
	if err != nil {
		return nil, err
	}
	if leader := slices.Index(n.endpoints, stream.Leader.GetAddress()); leader >= 0 && leader != node {
		brief, cancel := context.WithTimeout(ctx, 2*headStart)
		defer cancel()
		if direct, err := open(brief, ctx, n.conns[leader]); err == nil {
			stream.Close()
			stream, node = &direct, leader
		}
	}
	return route{stream, n, node}, nil
}

// route is a stream through one of the nodes.
type route struct {
	*Greeted
	nodes *Nodes
	node  int
}

// FellSilent has the next stream carry its messages in pieces, since a slow link looks like a frozen node.
// Whole messages cost less, so they come first. Another node is tried first.
func (r route) FellSilent() {
	r.nodes.fellSilent.Store(true)
	r.nodes.first.Store(int64(r.node + 1))
}

// Superseded waits until another node knows of a leader that has replaced this stream's, and reports whether one did.
func (r route) Superseded(ctx context.Context) bool {
	n := r.nodes
	if len(n.conns) == 1 {
		return false
	}
	ask := rand.N(len(n.conns) - 1) // so that a crowd spreads over the nodes
	for next := range len(n.conns) - 1 {
		node := (r.node + 1 + (ask+next)%(len(n.conns)-1)) % len(n.conns)
		found, err := pb.NewStreamServiceClient(n.conns[node]).AwaitLeader(ctx, &pb.AwaitLeaderRequest{Replaced: r.Leader})
		if err == nil {
			if leader := slices.Index(n.endpoints, found.GetLeader().GetAddress()); leader >= 0 {
				node = leader
			}
			n.first.Store(int64(node))
			return true
		}
	}
	return false
}

// streams ends the streams that lose a race, those that open after it included.
type streams struct {
	mu      sync.Mutex
	open    []*Greeted
	decided bool
}

func (s *streams) add(stream *Greeted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = append(s.open, stream)
	if s.decided {
		stream.Close()
	}
}

func (s *streams) closeAllBut(winner *Greeted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decided = true
	for _, stream := range s.open {
		if stream != winner {
			stream.Close()
		}
	}
}
