package wire

import (
	"bytes"
	"fmt"
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// Codec is protobuf for gRPC, with cheaper buffers. The stock codec clears a whole MiB for each
// message over 32 KiB, which costs a batch of tuples more than encoding it does.
type Codec struct{}

// Name is the content subtype.
func (Codec) Name() string { return "proto" }

// Marshal encodes a proto.Message.
func (Codec) Marshal(value any) (mem.BufferSlice, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("cannot encode a %T", value)
	}
	size, options := proto.Size(message), proto.MarshalOptions{UseCachedSize: true}
	if mem.IsBelowBufferPoolingThreshold(size) {
		data, err := options.Marshal(message)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	data := buffers.Get(size)
	if _, err := options.MarshalAppend((*data)[:0], message); err != nil {
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(data, &buffers)}, nil
}

// Unmarshal decodes into a proto.Message.
func (Codec) Unmarshal(data mem.BufferSlice, value any) error {
	message, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("cannot decode into a %T", value)
	}
	switch message.(type) {
	case *pb.StreamRequest, *pb.StreamResponse:
		if data.Len() >= shareBytes {
			return unmarshalBulk(join(data), message)
		}
	}
	whole := data.MaterializeToBuffer(&buffers)
	defer whole.Free()
	return proto.Unmarshal(whole.ReadOnlyData(), message)
}

// unmarshalBulk leaves large calls and replies where they are in data.
func unmarshalBulk(data []byte, message proto.Message) error {
	request, calls := message.(*pb.StreamRequest)
	if calls && len(data) > MaxFields {
		if err := ScanFields(message.ProtoReflect().Descriptor(), data); err != nil {
			return err
		}
	}
	proto.Reset(message)
	err := UnmarshalSharing(data, message)
	for _, read := range request.GetReads() {
		read.Request = bytes.Clone(read.Request) // it may wait long, and must not keep the rest alive
	}
	return err
}

// join copies into memory that is not cleared first.
func join(data mem.BufferSlice) []byte {
	parts := make([][]byte, len(data))
	for i, buffer := range data {
		parts[i] = buffer.ReadOnlyData()
	}
	return bytes.Join(parts, nil)
}

// bufferPool keeps buffers by the power of two that is their capacity. It hands them out uncleared,
// since the codec overwrites every byte.
type bufferPool [bits.UintSize]sync.Pool

var buffers bufferPool

func (p *bufferPool) Get(size int) *[]byte {
	power := bits.Len(uint(max(size, 1) - 1))
	data, reused := p[power].Get().(*[]byte)
	if !reused {
		data = new(make([]byte, 1<<power))
	}
	*data = (*data)[:size]
	return data
}

func (p *bufferPool) Put(data *[]byte) { p[bits.Len(uint(cap(*data)-1))].Put(data) }
