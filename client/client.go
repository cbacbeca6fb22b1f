// Package client is the Go client of dfnode.
//
// A Client hides the failure of any minority of nodes: it finds the leader, sends a call again
// when its answer is lost, and resumes waits where they stood in line. A call takes effect at most
// once, and one that fails has taken no effect, unless the error is [ErrOutcomeUnknown].
//
// A call lasts until it is answered or its context ends. The client then withdraws it, and spends
// up to two seconds learning whether it had already taken effect; if so, the call succeeds.
package client

import (
	"context"
	"log/slog"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/security/trust"
)

// Client is a connection to a cluster. It is safe for concurrent use, and carries all of its calls
// on one stream, so a process needs only one.
type Client struct {
	nodes       *dial.Nodes
	caller      *caller.Caller
	credentials Credentials
	fence       fence
	// hedging admits one overdue heartbeat at a time, or many tasks would swamp a leader that is only slow.
	hedging sync.Mutex
}

type settings struct {
	logger      *slog.Logger
	dialOptions []grpc.DialOption
	credentials Credentials
	unfenced    bool
}

// Option adjusts a Client.
type Option func(*settings)

// WithLogger reports a lasting loss of the cluster as a warning, and its return as information.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.logger = logger }
}

// WithDialOptions adds to the gRPC options of each connection.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(s *settings) { s.dialOptions = append(s.dialOptions, options...) }
}

// New returns a client for the nodes at the given HOST:PORT addresses. It connects on first use,
// and only to those addresses: any one live node is enough, so list them all.
func New(endpoints []string, options ...Option) (*Client, error) {
	s := settings{logger: slog.New(slog.DiscardHandler)}
	for _, option := range options {
		option(&s)
	}
	own, err := fenceFromEnv()
	if s.unfenced {
		own = fence{}
	} else if err != nil {
		return nil, publicError(err)
	}
	paths, err := trust.Paths(s.credentials).Resolve()
	if err != nil {
		return nil, publicError(err)
	}
	secure, err := paths.DialOptions()
	if err != nil {
		return nil, publicError(err)
	}
	nodes, err := dial.NewNodes(endpoints, append(secure, s.dialOptions...)...)
	if err != nil {
		return nil, publicError(err)
	}
	calls := caller.New(nodes.Connect, s.logger)
	calls.Unanswered = nodes.Unanswered()
	return &Client{nodes: nodes, caller: calls, credentials: Credentials(paths), fence: own}, nil
}

// Close ends the pending calls as if their contexts were cancelled, and frees what the cluster keeps
// for this client. Leases outlive it.
func (c *Client) Close() error {
	c.caller.Close()
	return c.nodes.Close()
}

// invoke calls a method of a replicated service, by its gRPC path, and returns the response.
func invoke[Response any, R interface {
	*Response
	proto.Message
}](ctx context.Context, c *Client, method string, request proto.Message) (R, error) {
	response := R(new(Response))
	if err := c.caller.Invoke(ctx, method, request, response); err != nil {
		return nil, publicError(err)
	}
	return response, nil
}
