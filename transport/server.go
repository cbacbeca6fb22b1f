// Package transport serves a node to its clients: the gRPC services, forwarding to the leader, and
// the health endpoints.
//
// This package is a part of the server. Programs use package client.
package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/caller"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

const (
	httpPortOffset = 3
	// readBufferBytes is held for each connection. Larger frames are read past the buffer.
	readBufferBytes = 4 << 10
	// writeBufferBytes is held for each connection that is being answered, as all are at the end of a round.
	writeBufferBytes = 32 << 10
)

// Server is a running node with its listeners.
type Server struct {
	node   *cluster.Node
	router router
	gate   *admission.Gate
	caller *caller.Caller // makes the calls of plain gRPC clients
	grpc   *grpc.Server
	http   *http.Server

	draining      context.Context // ends when clients are to go elsewhere
	beginDraining context.CancelFunc

	ctx     context.Context // ends when the server starts to stop
	stop    context.CancelCauseFunc
	serving sync.WaitGroup
	done    chan struct{}
	err     error
}

// Start starts a node, and serves gRPC on cfg.Listen and HTTP three ports above. It does not wait
// for a cluster to form.
func Start(cfg cluster.Config) (*Server, error) {
	node, err := cluster.Start(cfg)
	if err != nil {
		return nil, err
	}
	grpcListener, httpListener, err := listen(cfg.Listen)
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	gate := admission.NewGate(node.Budget().Streams, node.Budget().Queued)
	s := &Server{node: node, router: router{node}, gate: gate, grpc: newGRPCServer(node.Guard().ServerOptions()), done: make(chan struct{})}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.draining, s.beginDraining = context.WithCancel(s.ctx)
	s.caller = caller.New(s.router.connect, slog.New(slog.DiscardHandler))
	s.caller.Plain = true
	s.http = s.newHTTPServer(cfg)
	s.http.Handler = node.Guard().HTTPHandler(s.http.Handler)

	node.Membership.RegisterPeerService(s.grpc)
	pb.RegisterStreamServiceServer(gatedRegistrar{server: s.grpc, admit: gate.Admit, onlyUnary: true}, streamService{draining: s.draining, router: s.router, gate: gate})
	pb.RegisterClusterServiceServer(gatedRegistrar{server: s.grpc, admit: gate.AdmitOperator}, clusterService{node: node, router: s.router})
	pb.RegisterSnapshotServiceServer(s.grpc, snapshotService{router: s.router, gate: gate})
	s.registerUnary()
	s.registerHealth()
	reflection.Register(s.grpc)

	s.serving.Go(func() {
		if err := s.grpc.Serve(gate.Listen(grpcListener)); s.draining.Err() == nil {
			s.stop(err)
		}
	})
	s.serving.Go(func() { s.stop(s.http.Serve(node.Guard().HTTPListener(httpListener))) })
	go s.shutDown()
	return s, nil
}

func listen(address string) (grpcListener, httpListener net.Listener, err error) {
	if grpcListener, err = net.Listen("tcp", address); err != nil {
		return nil, nil, fmt.Errorf("listening for clients: %w", err)
	}
	host, _, _ := net.SplitHostPort(address)
	port := grpcListener.Addr().(*net.TCPAddr).Port + httpPortOffset
	if httpListener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("listening for HTTP: %w", err), grpcListener.Close())
	}
	return grpcListener, httpListener, nil
}

func newGRPCServer(security []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(security,
		grpc.ForceServerCodecV2(admission.Codec{CodecV2: wire.Codec{}}),
		grpc.MaxRecvMsgSize(wire.MaxStreamRequestBytes),
		grpc.StaticStreamWindowSize(dial.Window),
		grpc.StaticConnWindowSize(dial.ConnWindow),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.WriteBufferSize(writeBufferBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: dial.KeepaliveInterval / 2, PermitWithoutStream: true}),
		// A client whose host vanished would otherwise keep its session for hours.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)...)
}

var errServerClosed = errors.New("the server is closed")

// Close drains the node and stops it.
func (s *Server) Close() error {
	if s.ctx.Err() == nil {
		s.drain()
	}
	s.stop(errServerClosed)
	<-s.done
	return s.err
}

func (s *Server) shutDown() {
	defer close(s.done)
	select {
	case <-s.ctx.Done():
	case <-s.node.Done():
		s.stop(s.node.Err())
	}
	s.caller.Close()
	s.grpc.Stop()
	s.err = errors.Join(s.http.Close(), s.node.Close())
	s.serving.Wait()
}

// Done is closed once the server has stopped, by Close or by itself.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err returns why the server stopped by itself, or nil if it has not.
func (s *Server) Err() error {
	if err := context.Cause(s.ctx); !errors.Is(err, errServerClosed) {
		return err
	}
	return nil
}
