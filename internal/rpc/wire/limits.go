// Package wire holds what clients and nodes share about messages: their size limits, and the
// conversions between messages and Go values.
package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const (
	// MaxRequestBytes leaves room for 16 MiB of values with their keys.
	MaxRequestBytes = 17 << 20
	// MaxReplyBytes bounds the encoded response of one call.
	MaxReplyBytes = 64 << 20
	// BatchBytes is the size at which a stream message stops taking more calls.
	BatchBytes = 1 << 20
	// MaxStreamRequestBytes fits a batch that ends in the largest call.
	MaxStreamRequestBytes = MaxRequestBytes + 2*BatchBytes
	// MaxStreamResponseBytes fits a batch that ends in the largest reply.
	MaxStreamResponseBytes = MaxReplyBytes + 2*BatchBytes
	// MaxOpenCalls bounds a caller's unconfirmed writes, and a stream's waiting reads.
	MaxOpenCalls = 1 << 16
	// MaxKeys bounds the keys of one call, and so the time that one call can hold up the others.
	MaxKeys = 250_000
	// MaxNameBytes bounds the names of barriers and other objects.
	MaxNameBytes = 256
)

// CheckRequestSize refuses an encoded request over MaxRequestBytes.
func CheckRequestSize(size int) error {
	if size > MaxRequestBytes {
		return fault.Limit.Errorf("a request of %d bytes is over the request limit of %d; send less at a time", size, MaxRequestBytes)
	}
	return nil
}

// CheckName refuses a name that is empty, too long, or unfit to print. What says what it names.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fault.Invalid.Errorf("the %s name is empty", what)
	case len(name) > MaxNameBytes:
		return fault.Invalid.Errorf("the %s name has %d bytes, over the name limit of %d", what, len(name), MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fault.Invalid.Errorf("the %s name %q holds a control character or is not UTF-8", what, name)
	}
	return nil
}
