package caller

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/wire"
)

// frozenStream takes requests until its buffer is full, as gRPC does, and answers none.
type frozenStream struct {
	ctx   context.Context
	taken *int
}

func (frozenStream) SendBuffer() int { return 1000 }

func (s frozenStream) Send(request *pb.StreamRequest) error {
	if *s.taken >= s.SendBuffer() {
		<-s.ctx.Done()
	}
	for _, call := range request.Reads {
		*s.taken += len(call.Request)
	}
	return s.ctx.Err()
}

func (s frozenStream) Recv() (*pb.StreamResponse, error) {
	<-s.ctx.Done()
	return nil, s.ctx.Err()
}

func TestStartingACallNeverWaitsForAFrozenNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		streams, taken := 0, 0
		c := New(func(ctx context.Context, _ func(error)) (wire.Stream, error) {
			streams++
			return frozenStream{ctx, &taken}, nil
		}, slog.New(slog.DiscardHandler))
		defer c.Close()
		for range 10 {
			ctx, cancel := context.WithCancel(t.Context())
			call, err := c.Start(ctx, pb.StoreService_GetKeys_FullMethodName, make([]byte, 300))
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			cancel()
			_, _ = c.Wait(ctx, call)
			synctest.Wait()
		}
		// Had a start waited, time would have passed until the watchdog replaced the stream.
		if streams != 1 || taken != 1200 {
			t.Fatalf("%d streams took %d bytes", streams, taken)
		}
	})
}
