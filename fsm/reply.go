package fsm

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// What a saved reply counts besides its response. An error counts a fixed amount, so that rewording
// one cannot make replicas of two releases disagree.
const (
	replyOverhead = 128
	errorSize     = 384
)

// Reply is the outcome of a call. It never changes, and is safe for concurrent use.
type Reply struct {
	// A response is built only where it is sent or saved, so followers seldom pay for it. Until then
	// it shares the bytes of the values in it.
	response proto.Message
	build    func() proto.Message // instead of response
	encoded  []byte               // instead of either, once built, or restored from a snapshot
	err      error
	size     int64 // zero until atLevel has estimated it
}

// Respond answers a write with a message that nothing changes afterwards.
func Respond(response proto.Message) Reply { return Reply{response: response} }

// Success answers a read with a message that nothing changes afterwards.
func Success(response proto.Message) Reply {
	return Reply{response: response, size: int64(proto.Size(response)) + replyOverhead}
}

// RespondLater replies with a message of about the given size, which build makes from immutable parts.
func RespondLater(size int64, build func() proto.Message) Reply {
	return Reply{build: build, size: size + replyOverhead}
}

// Failure replies with an error.
func Failure(err error) Reply { return Reply{err: err, size: errorSize} }

// Err returns the error, if the call failed.
func (r Reply) Err() error { return r.err }

// Size estimates the bytes of the reply.
func (r Reply) Size() int64 { return r.size }

// atLevel returns the reply to a write as every release that knows the state's level would give and count it.
func (s *State) atLevel(r Reply) Reply {
	level := s.level()
	if r.err != nil && !s.Follows(errorsHaveFacts) {
		r.err = fault.WithoutFacts(r.err)
	}
	switch {
	case r.size != 0:
	case s.Follows(repliesWithoutWording):
		r.size = wire.EstimateSize(r.response, level) + replyOverhead
	default:
		r.size = level1ResponseSize(r.response) + replyOverhead
	}
	switch build := r.build; {
	case level >= LatestLevel:
	case build != nil:
		r.build = func() proto.Message { return wire.AtLevel(build(), level) }
	case r.response != nil:
		r.response = wire.AtLevel(r.response, level)
	}
	return r
}

// Built is for a reply that many calls share, so that it is encoded only once.
func (r Reply) Built() Reply {
	if r.build != nil {
		r.response = r.build()
	}
	if r.response != nil {
		r.encoded, r.err = proto.MarshalOptions{Deterministic: true}.Marshal(r.response)
	}
	r.response, r.build = nil, nil
	return r
}

// Encode returns the reply as a stream carries it.
func (r Reply) Encode(number uint64) *pb.Reply {
	r = r.Built()
	return &pb.Reply{Number: number, Response: r.encoded, Error: fault.ToProto(r.err)}
}

// ResponseSize is what a response to a write would count in the state, without the overhead of any reply.
func (t *Tx) ResponseSize(response proto.Message) int64 {
	return t.atLevel(Respond(response)).size - replyOverhead
}
