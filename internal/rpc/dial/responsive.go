package dial

import (
	"context"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Responsive returns the connection to the first node that answers and, with needsLeader, knows a leader.
func (n *Nodes) Responsive(ctx context.Context, needsLeader bool) (*grpc.ClientConn, error) {
	conn, _, err := First(ctx, n, func(ctx context.Context, conn *grpc.ClientConn) (*grpc.ClientConn, error) {
		health, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
		if err == nil && needsLeader && health.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			return nil, fault.NoQuorum.Errorf("it knows of no leader")
		}
		return conn, err
	}, func(error) {})
	return conn, err
}
