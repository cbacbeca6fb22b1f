package transport

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

type streamService struct {
	pb.UnimplementedStreamServiceServer
	router router
	// draining ends every stream, since its caller can carry on through another node.
	draining context.Context
	gate     *admission.Gate
}

// downstream is the client's side of a stream, with its messages counted by the gate.
type downstream interface {
	// receive returns a request that counts until release. It may report progress while a large one arrives.
	receive(progress func()) (*pb.StreamRequest, error)
	release()
	send(*pb.StreamResponse) error
}

// direct is a stream on the client's own connection.
type direct struct {
	client pb.StreamService_StreamServer
	pass   *admission.Pass
}

func (d direct) receive(func()) (*pb.StreamRequest, error) {
	request, err := d.client.Recv()
	if err != nil {
		return nil, err
	}
	return request, d.pass.Keep(proto.Size(request))
}

func (d direct) release() { d.pass.Release() }

func (d direct) send(response *pb.StreamResponse) error {
	counted, err := d.pass.Send(response, replyBytes(response), true)
	if err != nil {
		return err
	}
	return d.client.SendMsg(counted)
}

func (s streamService) Stream(client pb.StreamService_StreamServer) error {
	pass, ctx, err := s.gate.Admit(client.Context())
	if err != nil {
		return err
	}
	defer pass.Close()
	return s.join(ctx, direct{client, pass})
}

// join joins a client's stream to the leader. A client that has finished sending still gets its
// replies, until it hangs up.
func (s streamService) join(ctx context.Context, client downstream) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.draining, func() { end(errDraining) })()
	upstream, leader, err := s.router.open(ctx)
	if err != nil {
		return err
	}
	if faulthook.Planted(faulthook.StaleFollowerReads) {
		upstream = faulthook.ReadLocally(upstream, func(call *pb.Call) *pb.Reply {
			reply, _ := s.router.node.Machine().Read(call, 0)
			return reply.Encode(call.GetNumber())
		})
	}
	go func() {
		if err := passRequests(client, upstream); err != nil {
			end(err)
		}
	}()
	for response := (&pb.StreamResponse{Leader: leader}); ; {
		if err := client.send(response); err != nil {
			return err
		}
		if response, err = upstream.Recv(); err != nil {
			return whyBroken(cmp.Or(context.Cause(ctx), err))
		}
	}
}

// passRequests returns nil when the client has finished, or the leader's side has ended and will say why.
func passRequests(client downstream, upstream wire.Stream) error {
	defer client.release()
	// The client's own pings are stuck behind its request. Whatever fails this shows when that is sent.
	ping := func() { _ = upstream.Send(&pb.StreamRequest{Ping: true}) }
	for {
		request, err := client.receive(ping)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || upstream.Send(request) != nil {
			return err
		}
		client.release()
	}
}

func replyBytes(response *pb.StreamResponse) (size int) {
	for _, replies := range [][]*pb.Reply{response.GetWrites(), response.GetReads()} {
		for _, reply := range replies {
			size += len(reply.GetResponse())
		}
	}
	return size
}

func whyBroken(err error) error {
	if fault.Limit.Has(err) {
		return err
	}
	return fault.NoQuorum.Errorf("the route to the leader broke: %s", fault.From(err).Message)
}
