// Package tensor holds dfnode's values: an element type, a shape and flat bytes.
//
// Elements lie in row-major order, little-endian. Each element of a String tensor is a uint32
// length followed by that many bytes.
package tensor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// Tensor is an immutable array. The zero Tensor holds nothing and has no type.
type Tensor struct {
	dtype DType
	shape Shape
	data  []byte
}

// New returns a tensor over encoded elements. It keeps shape and data, which must not change afterwards.
func New(dtype DType, shape Shape, data []byte) (Tensor, error) {
	t, rest, err := Cut(dtype, shape, data)
	if err == nil && len(rest) > 0 {
		return Tensor{}, fmt.Errorf("%v takes %d bytes, but the data has %d", t.Spec(), len(t.data), len(data))
	}
	return t, err
}

// Cut is New for the start of data. It also returns the bytes that follow the tensor.
func Cut(dtype DType, shape Shape, data []byte) (t Tensor, rest []byte, err error) {
	if err := dtype.check(); err != nil {
		return Tensor{}, nil, err
	}
	count, err := shape.elements()
	if err != nil {
		return Tensor{}, nil, err
	}
	size := count * dtype.Size()
	if dtype == String && size <= len(data) {
		size = stringsSize(count, data)
	}
	if size > len(data) {
		return Tensor{}, nil, fmt.Errorf("%v needs %d bytes, but the data has %d", Spec{dtype, shape}, size, len(data))
	}
	if dtype == Bool {
		if i := slices.IndexFunc(data[:size], func(b byte) bool { return b > 1 }); i >= 0 {
			return Tensor{}, nil, fmt.Errorf("bool element %d is %d, not 0 or 1", i, data[i])
		}
	}
	return Tensor{dtype, shape, data[:size:size]}, data[size:], nil
}

// stringsSize returns the bytes that count strings take, or more than len(data) if it ends too soon.
func stringsSize(count int, data []byte) int {
	size := 0
	for range count {
		if size+stringPrefix > len(data) {
			return size + stringPrefix
		}
		size += stringPrefix + int(binary.LittleEndian.Uint32(data[size:]))
	}
	return size
}

// DType returns the type of the elements.
func (t Tensor) DType() DType { return t.dtype }

// Shape returns the dimensions, which the caller must not change.
func (t Tensor) Shape() Shape { return t.shape }

// Bytes returns the encoded elements, which the caller must not change.
func (t Tensor) Bytes() []byte { return t.data }

// Spec returns the tensor's type and shape.
func (t Tensor) Spec() Spec { return Spec{t.dtype, t.shape} }

// Len returns the number of elements.
func (t Tensor) Len() int {
	if t.dtype == 0 {
		return 0
	}
	count, _ := t.shape.elements() // checked when t was made
	return count
}

// Equal reports whether two tensors have the same type, shape and bits.
func (t Tensor) Equal(other Tensor) bool {
	return t.Spec().Equal(other.Spec()) && bytes.Equal(t.data, other.data)
}

// Clone returns a tensor with its own bytes, so that keeping it does not keep a whole batch alive.
func (t Tensor) Clone() Tensor {
	t.data = bytes.Clone(t.data)
	return t
}

// Reshape returns the same elements under another shape.
func (t Tensor) Reshape(shape ...int) (Tensor, error) {
	count, err := Shape(shape).elements()
	if err != nil {
		return Tensor{}, err
	}
	if count != t.Len() {
		return Tensor{}, fmt.Errorf("shape %v holds %d elements, not %d", Shape(shape), count, t.Len())
	}
	t.shape = slices.Clone(shape)
	return t, nil
}

// Unstack splits a tensor along its first dimension. The parts share its bytes.
func (t Tensor) Unstack() ([]Tensor, error) {
	if len(t.shape) == 0 || t.shape[0] > t.Len() {
		return nil, fmt.Errorf("%v has no rows of elements to unstack", t.Spec())
	}
	parts, rest := make([]Tensor, t.shape[0]), t.data
	size, shape := len(t.data)/max(len(parts), 1), t.shape[1:]
	for i := range parts {
		if t.dtype == String {
			size = stringsSize(t.Len()/len(parts), rest)
		}
		parts[i], rest = Tensor{t.dtype, shape, rest[:size:size]}, rest[size:]
	}
	return parts, nil
}

// String describes the tensor without its elements.
func (t Tensor) String() string { return "tensor " + t.Spec().String() }
