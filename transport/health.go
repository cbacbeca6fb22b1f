package transport

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

const readinessLimit = 900 * time.Millisecond

// registerHealth reports every service as serving while the node knows a leader.
func (s *Server) registerHealth() {
	service := health.NewServer()
	names := []string{""}
	for name := range s.grpc.GetServiceInfo() {
		names = append(names, name)
	}
	healthpb.RegisterHealthServer(gatedRegistrar{server: s.grpc, admit: s.gate.AdmitHealth}, service)
	update := func() (changed <-chan struct{}) {
		status := healthpb.HealthCheckResponse_NOT_SERVING
		_, known, changed := s.node.Peers.Leader()
		if known {
			status = healthpb.HealthCheckResponse_SERVING
		}
		for _, name := range names {
			service.SetServingStatus(name, status)
		}
		return changed
	}
	changed := update()
	s.serving.Go(func() {
		for {
			select {
			case <-changed:
				changed = update()
			case <-s.draining.Done():
				service.Shutdown()
				return
			}
		}
	})
}

// serveReadiness proves a quorum by a linearizable read, and that the node is a full part of it.
func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readinessLimit)
	defer cancel()
	if s.draining.Err() != nil {
		http.Error(w, errDraining.Error(), http.StatusServiceUnavailable)
		return
	}
	if _, err := s.caller.Do(ctx, pb.LimitService_GetLimits_FullMethodName, nil); err != nil {
		http.Error(w, "quorum check failed: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	if err := s.node.Peers.CheckVoting(ctx); err != nil {
		http.Error(w, "voter check failed: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
