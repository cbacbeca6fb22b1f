package transport

import (
	"context"
	"net/http"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/transport/statuspage"
)

func (s *Server) statusPage(name string) http.Handler {
	return statuspage.New(statuspage.Source{
		Node: name,
		Status: func(ctx context.Context) (*pb.StatusResponse, error) {
			return clusterService{node: s.node}.Status(ctx, &pb.StatusRequest{})
		},
		Read: func(ctx context.Context, method string, request []byte) ([]byte, error) {
			permit, err := access.From(ctx).Permit(method, request)
			if err != nil {
				return nil, err
			}
			response, err := s.caller.Do(ctx, method, permit.Request)
			if err != nil {
				return nil, err
			}
			return permit.Complete(response), nil
		},
	})
}
