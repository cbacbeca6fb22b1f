package transport

import (
	"context"
	"net/http"
	"os"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/access"
	"github.com/dfnode/dfnode/internal/statuspage"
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

// underOwnNames guards what browsers must not show to other sites. With TLS, the certificate does that.
func underOwnNames(cfg cluster.Config, handler http.Handler) http.Handler {
	if cfg.TLSDir != "" {
		return handler
	}
	host, _ := os.Hostname() // empty at worst
	return statuspage.OnlyHosts(handler, append([]string{host, cfg.Listen, cfg.Advertise}, cfg.Join...)...)
}
