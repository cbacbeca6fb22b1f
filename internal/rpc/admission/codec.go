package admission

import (
	"runtime"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// Codec lets a server send what [Pass.Send] returns. A plain call's handler has returned before its
// reply is written, so only the freeing of the buffer shows that a cancelled one is gone.
type Codec struct{ encoding.CodecV2 }

// countedReply is a message that an outbox counts.
type countedReply struct {
	message any
	gone    func()
}

// Marshal encodes a message, counted or not.
func (c Codec) Marshal(value any) (mem.BufferSlice, error) {
	reply, counted := value.(countedReply)
	if !counted {
		return c.CodecV2.Marshal(value)
	}
	encoded, err := c.CodecV2.Marshal(reply.message)
	if err != nil {
		reply.gone()
		return nil, err
	}
	defer encoded.Free()
	held := &heldReply{buffer: encoded.MaterializeToBuffer(mem.DefaultBufferPool()), gone: reply.gone}
	// gRPC does not free a reply that it is given just as the call is cancelled.
	held.cleanup = runtime.AddCleanup(held, func(gone func()) { gone() }, reply.gone)
	return mem.BufferSlice{mem.NewBuffer(new(held.buffer.ReadOnlyData()), held)}, nil
}

// heldReply poses as the pool of a reply's buffer, to hear when gRPC is done with it.
type heldReply struct {
	mem.NopBufferPool
	buffer  mem.Buffer
	gone    func()
	cleanup runtime.Cleanup
}

func (h *heldReply) Put(*[]byte) {
	h.cleanup.Stop()
	h.buffer.Free()
	h.gone()
}
