package transport

import (
	"context"
	"errors"
	"io"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/faulthook"
)

type streamService struct {
	pb.UnimplementedStreamServiceServer
	router router
}

// Stream joins a client's stream to the leader. A client that has finished sending still gets its
// replies, until it hangs up.
func (s streamService) Stream(client pb.StreamService_StreamServer) error {
	ctx, end := context.WithCancel(client.Context())
	defer end()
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
		for {
			request, err := client.Recv()
			if err != nil && !errors.Is(err, io.EOF) {
				end()
			}
			if err != nil || upstream.Send(request) != nil {
				return
			}
		}
	}()
	for response := (&pb.StreamResponse{Leader: leader}); ; {
		if err := client.Send(response); err != nil {
			return err
		}
		if response, err = upstream.Recv(); fault.Limit.Has(err) {
			return err
		} else if err != nil {
			return fault.NoQuorum.Errorf("the route to the leader broke: %s", fault.From(err).Message)
		}
	}
}
