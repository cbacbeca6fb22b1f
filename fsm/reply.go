package fsm

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/fault"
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
	build   func() proto.Message
	encoded []byte // instead of build, once built, or restored from a snapshot
	err     error
	size    int64
}

// respond replies with a message that nothing changes afterwards.
func respond(message proto.Message) Reply {
	return respondLater(int64(proto.Size(message)), func() proto.Message { return message })
}

// respondLater replies with a message of about the given size, which build makes from immutable parts.
func respondLater(size int64, build func() proto.Message) Reply {
	return Reply{build: build, size: size + replyOverhead}
}

// Failure replies with an error.
func Failure(err error) Reply { return Reply{err: err, size: errorSize} }

// Size estimates the bytes of the reply.
func (r Reply) Size() int64 { return r.size }

// built is for a reply that many calls share, so that it is encoded only once.
func (r Reply) built() Reply {
	if r.build != nil {
		r.encoded, r.err = proto.MarshalOptions{Deterministic: true}.Marshal(r.build())
		r.build = nil
	}
	return r
}

// Encode returns the reply as a stream carries it.
func (r Reply) Encode(number uint64) *pb.Reply {
	r = r.built()
	return &pb.Reply{Number: number, Response: r.encoded, Error: fault.ToProto(r.err)}
}
