package tcpstore

import (
	"context"
	"strings"
	"time"

	"github.com/dfnode/dfnode/client"
)

const (
	// polledSuffix ends the key that NCCL's monitor checks on every rank, all the time. It is a hint, which
	// may be seen a moment late; any other check must see each write before it.
	polledSuffix = "/exception_dump"
	// pollWatch bounds a watch whose pollers have gone.
	pollWatch = time.Minute
)

// watched reports whether a watch is parked for the key of a check, which is then still missing.
func (s *Server) watched(keys []string) bool {
	if len(keys) != 1 {
		return false
	}
	_, parked := s.polled.Load(keys[0])
	return parked
}

// watchIfPolled follows a check that found a key missing.
func (s *Server) watchIfPolled(keys []string) {
	if len(keys) != 1 || !strings.HasSuffix(keys[0], polledSuffix) {
		return
	}
	if _, parked := s.polled.LoadOrStore(keys[0], true); !parked {
		s.serving.Go(func() {
			defer s.polled.Delete(keys[0])
			ctx, cancel := context.WithTimeout(s.ctx, pollWatch)
			defer cancel()
			_, _ = s.store.Read(ctx, storeKeys(keys), client.WaitForAny(), client.OrQueues(), client.KeysOnly()) // the next check finds out
		})
	}
}
