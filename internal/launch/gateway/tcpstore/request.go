package tcpstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

type opcode byte

const (
	opValidate opcode = iota
	opSet
	opCompareSet
	opGet
	opAdd
	opCheck
	opWait
	opNumKeys
	opDelete
	opAppend
	opMultiGet
	opMultiSet
	opCancelWait
	opPing
	opQueuePush
	opQueuePop
	opQueueLen
	opListKeys
	opBarrier
)

const (
	magic = 0x3C85F7CE
	// The first three limits are those of PyTorch's own server.
	maxKeyBytes     = 8 << 10
	maxValueBytes   = 8 << 20
	maxKeys         = 128 << 10
	maxRequestBytes = 64 << 20
	// firstAllocation is how far a length is believed before any of its bytes have come.
	firstAllocation = 64 << 10
)

// order is that of the client's host, which the gateway shares.
var order = binary.NativeEndian

// request holds the fields that its opcode has.
type request struct {
	op     opcode
	keys   []string
	values [][]byte
	// number is the magic, the nonce of a ping, the delta of an add, or the size of a barrier.
	number int64
}

// readRequest returns io.EOF only between requests.
func readRequest(from *bufio.Reader) (request, error) {
	op, err := from.ReadByte()
	if err != nil {
		return request{}, err
	}
	p := parser{from: from, request: request{op: opcode(op)}}
	switch p.op {
	case opNumKeys, opCancelWait, opListKeys:
	case opValidate, opPing:
		p.number = int64(order.Uint32(p.fixed(4)))
	case opGet, opDelete, opQueuePop, opQueueLen:
		p.key(0)
	case opSet, opAppend, opQueuePush:
		p.key(1)
	case opCompareSet:
		p.key(2)
	case opAdd, opBarrier:
		p.key(0)
		p.number = int64(order.Uint64(p.fixed(8)))
	case opCheck, opWait, opMultiGet:
		p.list(0)
	case opMultiSet:
		p.list(1)
	default:
		p.err = fmt.Errorf("opcode %d is unknown: the client is newer than this gateway, or is no TCPStore", op)
	}
	if errors.Is(p.err, io.EOF) {
		p.err = io.ErrUnexpectedEOF
	}
	return p.request, p.err
}

// parser reads nothing after its first error.
type parser struct {
	request
	from    *bufio.Reader
	scratch [8]byte
	size    int
	err     error
}

func (p *parser) fixed(size int) []byte {
	if p.err == nil {
		_, p.err = io.ReadFull(p.from, p.scratch[:size])
	}
	return p.scratch[:size]
}

func (p *parser) length(what string, limit uint64) int {
	length := order.Uint64(p.fixed(8))
	if p.err == nil && length > limit {
		p.err = fmt.Errorf("%s of %d is over the limit of %d", what, length, limit)
	}
	if p.err != nil {
		return 0
	}
	return int(length)
}

func (p *parser) bytes(what string, limit uint64) (data []byte) {
	length := p.length(what, limit)
	if p.size += length; p.err == nil && p.size > maxRequestBytes {
		p.err = fmt.Errorf("the request is over the limit of %d bytes", maxRequestBytes)
	}
	for p.err == nil && len(data) < length {
		have := len(data)
		more := min(length-have, max(have, firstAllocation))
		data = slices.Grow(data, more)[:have+more]
		_, p.err = io.ReadFull(p.from, data[have:])
	}
	return data
}

// key reads a key and so many values.
func (p *parser) key(values int) {
	p.keys = append(p.keys, string(p.bytes("a key length", maxKeyBytes)))
	for range values {
		p.values = append(p.values, p.bytes("a value length", maxValueBytes))
	}
}

func (p *parser) list(valuesEach int) {
	for left := p.length("a key count", maxKeys); left > 0 && p.err == nil; left-- {
		p.key(valuesEach)
	}
}

func appendNumber(reply []byte, number int64) []byte {
	return order.AppendUint64(reply, uint64(number))
}

func appendBytes(reply, data []byte) []byte {
	return append(appendNumber(reply, int64(len(data))), data...)
}
