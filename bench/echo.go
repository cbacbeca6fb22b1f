package main

import (
	"context"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/measure"
	"github.com/dfnode/dfnode/internal/rpc/dial"
)

const echoName = "echo"

// echoSystem is one process that sends each message of a gRPC stream back. Its round is one message
// from each party and the reply: the least that a coordinator with a stream for each party must do.
type echoSystem struct{}

func serveEcho(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return grpc.NewServer(grpc.StaticStreamWindowSize(dial.Window), grpc.StaticConnWindowSize(dial.ConnWindow),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) (err error) {
			for message := new(wrapperspb.UInt64Value); err == nil; {
				if err = stream.RecvMsg(message); err == nil {
					err = stream.SendMsg(message)
				}
			}
			return err
		})).Serve(listener)
}

func (echoSystem) launch(_ context.Context, b *bench, c *cluster, port int) error {
	return c.spawn(b, echoName, loopback(port), echoName, loopback(port))
}

func (echoSystem) probe(ctx context.Context, node *localcluster.Node) (leads bool, term uint64, err error) {
	return true, 0, listening(ctx, node.Address)
}

func listening(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (echoSystem) target(_ string, endpoints func(int) []string) measure.Target {
	return &echoTarget{address: endpoints(0)[0], released: make(chan struct{})}
}

// echoTarget holds the parties in this process until all have their replies.
type echoTarget struct {
	address string

	mu       sync.Mutex
	answered int
	released chan struct{}
}

func (t *echoTarget) Connect(context.Context, int) (measure.Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+t.address, dial.Options()...)
	if err != nil {
		return nil, err
	}
	return echoClient{target: t, conn: conn}, nil
}

func (*echoTarget) Clear(context.Context) error { return nil }

func (t *echoTarget) arrive(parties int) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	released := t.released
	if t.answered++; t.answered%parties == 0 {
		close(released)
		t.released = make(chan struct{})
	}
	return released
}

// echoClient serves only for rounds.
type echoClient struct {
	measure.Client
	target *echoTarget
	conn   *grpc.ClientConn
}

func (c echoClient) Close() error { return c.conn.Close() }

func (c echoClient) Party(ctx context.Context, _, parties int) (measure.Party, error) {
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/bench.Echo/Stream")
	var round uint64
	return func(ctx context.Context) (uint64, error) {
		round++
		var reply wrapperspb.UInt64Value
		err := stream.SendMsg(wrapperspb.UInt64(round))
		if err == nil {
			err = stream.RecvMsg(&reply)
		}
		if err != nil {
			return 0, fmt.Errorf("echo: %w", err)
		}
		select {
		case <-c.target.arrive(parties):
		case <-ctx.Done():
		}
		return reply.GetValue(), ctx.Err()
	}, err
}
