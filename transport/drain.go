package transport

import (
	"context"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// drainLimit is how long plain calls may take to finish. Those that wait are then withdrawn, and
	// noticeLimit lets that news reach their callers.
	drainLimit  = 2 * time.Second
	noticeLimit = time.Second
)

// handOverLimit bounds how long a stopping leader tries to pass the lead on. Disks that call for a
// longer election timeout need longer for that too.
func handOverLimit(electionTimeout time.Duration) time.Duration {
	return min(max(2*electionTimeout, 2*time.Second), 10*time.Second)
}

// drain readies the server to stop without failing a call. A leader first hands over, which spares the
// clients an election. Then gRPC tells them to take new calls elsewhere, and the streams end, since their
// callers carry on through another node.
func (s *Server) drain() {
	if leader, _, _ := s.node.Peers.Leader(); leader.Self {
		ctx, cancel := context.WithTimeout(s.ctx, handOverLimit(s.node.ElectionTimeout()))
		_ = s.node.Membership.TransferLeadership(ctx, "") // without a successor there is nothing better to do than stop
		cancel()
	}
	s.beginDraining()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		s.grpc.GracefulStop()
	}()
	select {
	case <-drained:
		return
	case <-time.After(drainLimit):
	}
	s.caller.Close()
	select {
	case <-drained:
	case <-time.After(noticeLimit):
	}
}

var errDraining = fault.NoQuorum.Errorf("the node is stopping")
