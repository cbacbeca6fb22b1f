package transport

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/admission"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/faulthook"
	"github.com/dfnode/dfnode/internal/wire"
)

type streamService struct {
	pb.UnimplementedStreamServiceServer
	router router
	// draining ends every stream, since its caller can carry on through another node.
	draining context.Context
	gate     *admission.Gate
}

// Stream joins a client's stream to the leader. A client that has finished sending still gets its
// replies, until it hangs up.
func (s streamService) Stream(client pb.StreamService_StreamServer) error {
	pass, ctx, err := s.gate.Admit(client.Context())
	if err != nil {
		return err
	}
	defer pass.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.draining, func() { end(errDraining) })()
	upstream, leader, err := s.router.open(ctx)
	if err != nil {
		return err
	}
	if faulthook.Planted(faulthook.StaleFollowerReads) {
		upstream = faulthook.ReadLocally(upstream, func(call *pb.Call) *pb.Reply {
			reply, _ := s.router.node.Machine().Read(call)
			return reply.Encode(call.GetNumber())
		})
	}
	go func() {
		if err := passRequests(client, pass, upstream); err != nil {
			end(err)
		}
	}()
	for response := (&pb.StreamResponse{Leader: leader}); ; {
		if err := pass.Send(replyBytes(response), true); err != nil {
			return err
		}
		if err := client.Send(response); err != nil {
			return err
		}
		if response, err = upstream.Recv(); err != nil {
			return whyBroken(cmp.Or(context.Cause(ctx), err))
		}
	}
}

// passRequests returns nil when the client has finished, or the leader's side has ended and will say why.
func passRequests(client pb.StreamService_StreamServer, pass *admission.Pass, upstream wire.Stream) error {
	defer pass.Release()
	for {
		request, err := client.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = pass.Keep(proto.Size(request))
		}
		if err != nil || upstream.Send(request) != nil {
			return err
		}
		pass.Release()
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
