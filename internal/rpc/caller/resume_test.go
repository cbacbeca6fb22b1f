package caller

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// forgetfulStream leads to a cluster that runs the first write, loses the connection, and has
// dropped that caller by the time it is back.
type forgetfulStream struct {
	ctx       context.Context
	responses chan *pb.StreamResponse
	runs      *atomic.Uint64
}

func (s forgetfulStream) Send(request *pb.StreamRequest) error {
	response := &pb.StreamResponse{Unregistered: request.Unregister}
	switch runs := s.runs.Load(); {
	case request.Register:
		response.Caller = runs + 1
	case request.Caller == 1 && runs > 0:
		response.Error = fault.ToProto(fault.CallerUnknown.Errorf("expired"))
	case len(request.Writes) > 0 && s.runs.Add(1) == 1:
		response = nil
	case len(request.Writes) > 0:
		response.Writes = []*pb.Reply{{Number: request.Writes[0].Number}}
	}
	s.responses <- response
	return nil
}

func (s forgetfulStream) Recv() (*pb.StreamResponse, error) {
	select {
	case response := <-s.responses:
		if response != nil {
			return response, nil
		}
	case <-s.ctx.Done():
	}
	return nil, errors.New("the connection is lost")
}

func TestResumingAForgottenCallNeverRunsItAgain(t *testing.T) {
	var runs atomic.Uint64
	c := New(func(ctx context.Context, _ func(error)) (wire.Stream, error) {
		return forgetfulStream{ctx, make(chan *pb.StreamResponse, 100), &runs}, nil
	}, slog.New(slog.DiscardHandler))
	defer c.Close()
	ctx := t.Context()
	for attempt := range 3 {
		_, err := c.Do(ctx, "/write", []byte("once"))
		var unknown *UnknownOutcome
		if !errors.As(err, &unknown) || !fault.OutcomeUnknown.Has(err) || runs.Load() != 1 {
			t.Fatalf("attempt %d got %v, with a handle: %t, and the write ran %d times", attempt, err, unknown != nil, runs.Load())
		}
		ctx = unknown.Resume(t.Context())
	}
}
