// Package xla serves the coordination service of JAX, in both of its wire formats.
//
// Each process that registers becomes a task of a job, and a run is a generation of that job: it has an
// empty store, its barriers are sync points, and its end is the error that every process polls for. The
// server alone hears a process's heartbeats, so an outage of the cluster only stalls the other calls.
package xla

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // JAX compresses its requests
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/launch/gateway/merge"
	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// DefaultHeartbeatTimeout is that of jax.distributed.initialize.
const DefaultHeartbeatTimeout = 100 * time.Second

// Config declares what the protocol does not carry.
type Config struct {
	Client *client.Client
	Job    string
	// Size is the number of processes.
	Size int
	// HeartbeatTimeout is how long a process, or its gateway, may be silent. Zero takes the default.
	HeartbeatTimeout time.Duration
	// Recoverable lets the others go on when a process dies.
	Recoverable bool

	// Records, by rank, are where to note what the processes do. Without them the server publishes its own.
	Records map[int]*activity.Process
	// Discretion delays the news of a process that has hung up, so that its launcher can report it first.
	Discretion time.Duration
	// Draining is closed when the processes should reach their preemption sync point.
	Draining <-chan struct{}
	// Over is closed when they should end. JAX takes SIGTERM for a preemption, and runs on.
	Over <-chan struct{}
	// Failing, if set, reports whether the process of a rank has just raised an exception.
	Failing func(rank int) bool
	Logger  *slog.Logger
}

// Server is safe for concurrent use.
type Server struct {
	Config
	grpc       *grpc.Server
	ctx        context.Context
	stop       context.CancelCauseFunc
	running    sync.WaitGroup
	reads      merge.Group[readKey, []client.StoreEntry]
	rounds     merge.Group[roundKey, []client.Party]
	gatherings gatherings

	mu            sync.Mutex
	byRank        map[int]*process // the latest of each
	byIncarnation map[uint64]*process
}

// Serve takes over a listener, and returns at once.
func Serve(listener net.Listener, config Config) *Server {
	config.HeartbeatTimeout = cmp.Or(config.HeartbeatTimeout, DefaultHeartbeatTimeout)
	s := &Server{Config: config, byRank: map[int]*process{}, byIncarnation: map[uint64]*process{}}
	s.gatherings.byName = map[roundKey]*gathering{}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.grpc = grpc.NewServer(
		grpc.UnknownServiceHandler(s.handle), grpc.StatsHandler(links{}), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(wire.MaxRequestBytes),
		// Fixed windows spare a ping for each call, and workers keep the stacks that calls have grown.
		grpc.StaticStreamWindowSize(dial.Window), grpc.StaticConnWindowSize(dial.ConnWindow), grpc.NumStreamWorkers(uint32(2*min(config.Size, 128))),
		// Hanging up on a client that pings too often would kill it.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
	)
	s.running.Go(func() { _ = s.grpc.Serve(listener) })
	return s
}

// Used reports whether any process has come.
func (s *Server) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byRank) > 0
}

// Busy reports whether a process has registered, and is still in the job.
func (s *Server) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.byRank {
		if closed(p.ready) && !closed(p.gone) {
			return true
		}
	}
	return false
}

// Close hangs up, which ends the processes, and takes them out of the job.
func (s *Server) Close() {
	s.stop(unavailable.Errorf("the gateway has stopped"))
	s.grpc.Stop()
	s.running.Wait()
}

func (s *Server) handle(_ any, stream grpc.ServerStream) error {
	var raw emptypb.Empty // which keeps every field, undecoded
	if err := stream.RecvMsg(&raw); err != nil {
		return err
	}
	path, _ := grpc.MethodFromServerStream(stream)
	r, err := decode(path, raw.ProtoReflect().GetUnknown())
	if err != nil {
		s.Logger.Warn("refused a JAX client", "cause", err)
		return refuse(stream, err)
	}
	response, err := s.answer(stream.Context(), r)
	if err != nil {
		return refuse(stream, err)
	}
	_ = grpc.SetSendCompressor(stream.Context(), encoding.Identity) // or it only costs time
	return stream.SendMsg(response)
}

func (s *Server) answer(ctx context.Context, r request) (proto.Message, error) {
	if r.method == "RegisterTask" {
		return s.register(ctx, r)
	}
	p, err := s.caller(ctx, r)
	switch {
	case err != nil:
		return nil, err
	case r.method == "Heartbeat":
		return p.heartbeat()
	case r.method == "ShutdownTask":
		return &emptypb.Empty{}, p.shutDown(ctx)
	case p.ctx.Err() != nil:
		return nil, context.Cause(p.ctx)
	}
	ctx, cancel := within(ctx, p.ctx)
	defer cancel()
	response, err := p.answer(ctx, r)
	if err != nil && p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	if r.legacy {
		response = legacyResponse(response, p.legacyJob)
	}
	return response, err
}

func (p *process) answer(ctx context.Context, r request) (proto.Message, error) {
	switch r.method {
	case "PollForError":
		<-ctx.Done()
		return nil, ctx.Err()
	case "InsertKeyValue":
		return &emptypb.Empty{}, p.insert(ctx, r.key, r.value, r.overwrite)
	case "GetKeyValue", "TryGetKeyValue":
		return p.get(ctx, r.key, r.method == "GetKeyValue")
	case "IncrementKeyValue":
		return p.increment(ctx, r.key, r.number)
	case "GetKeyValueDir":
		return p.list(ctx, r.key)
	case "DeleteKeyValue":
		return &emptypb.Empty{}, p.delete(ctx, r.key)
	case "Barrier":
		return p.barrier(ctx, r)
	case "CancelBarrier":
		return &emptypb.Empty{}, p.cancelBarrier(ctx, r)
	case "GetAliveTasks":
		return p.alive(ctx, r.ranks)
	case "WatchTasks", "WatchJobState":
		return p.watch(ctx, r.number)
	}
	return nil, unsupported("it calls %s", r.method)
}

// caller finds the registered process that sent a request.
func (s *Server) caller(ctx context.Context, r request) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := linkOf(ctx).process
	if r.incarnation != 0 {
		p = s.byIncarnation[r.incarnation]
	}
	var service uint64
	if p != nil && closed(p.ready) {
		if service = p.generation.Generation; r.legacy || r.service == service {
			return p, nil
		}
	}
	err := fault.Internal.Errorf("this process has not registered with this run of the gateway")
	return nil, payloadError{err, "ServiceMismatchError", &pb.Service{Incarnation: service}}
}

// within returns a context that also ends with another.
func within(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// link is a client's connection.
type link struct {
	ctx    context.Context
	closed context.CancelFunc
	// process registered through it, under the server's lock.
	process *process
}

// links puts a link in the context of each call.
type links struct{}

func linkOf(ctx context.Context) *link { return ctx.Value(links{}).(*link) }

func (links) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	l := &link{}
	l.ctx, l.closed = context.WithCancel(context.Background())
	return context.WithValue(ctx, links{}, l)
}

func (links) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		linkOf(ctx).closed()
	}
}

func (links) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (links) HandleRPC(context.Context, stats.RPCStats)                       {}
