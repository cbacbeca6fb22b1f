package tensor

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/x448/float16"
)

// F16 holds the bits of a Float16 element.
type F16 uint16

// NewF16 rounds f to the nearest F16.
func NewF16(f float32) F16 { return F16(float16.Fromfloat32(f)) }

// Float32 returns the value exactly.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

// BF16 holds the bits of a BFloat16 element.
type BF16 uint16

// NewBF16 rounds f to the nearest BF16, ties to even.
func NewBF16(f float32) BF16 {
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return BF16(bits>>16 | 0x40) // rounding could carry a NaN into infinity
	}
	return BF16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns the value exactly.
func (b BF16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// Element lists the Go types of the dtypes.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		F16 | BF16 | float32 | float64 | complex64 | complex128 | string
}

// Scalar returns a tensor of one element and no dimensions.
func Scalar[T Element](value T) Tensor {
	return Tensor{dtype: dtypeOf[T](), data: encode([]T{value})}
}

// Vector returns a tensor of one dimension that holds a copy of values.
func Vector[T Element](values []T) Tensor {
	return Tensor{dtypeOf[T](), Shape{len(values)}, encode(values)}
}

// FromSlice returns a tensor of the given shape that holds a copy of values, in row-major order.
func FromSlice[T Element](values []T, shape ...int) (Tensor, error) {
	return Vector(values).Reshape(shape...)
}

// ToSlice returns a copy of the elements in row-major order. T must be the Go type of t's dtype.
func ToSlice[T Element](t Tensor) ([]T, error) {
	if want := dtypeOf[T](); t.dtype != want {
		return nil, fmt.Errorf("the tensor holds %v, not %v", t.dtype, want)
	}
	values := make([]T, t.Len())
	texts, ok := any(values).([]string)
	if !ok {
		copy(memory(values), t.data)
		return values, nil
	}
	rest := t.data
	for i := range texts {
		end := stringPrefix + int(binary.LittleEndian.Uint32(rest))
		texts[i], rest = string(rest[stringPrefix:end]), rest[end:]
	}
	return values, nil
}

// ToScalar returns the element of a tensor that has exactly one.
func ToScalar[T Element](t Tensor) (value T, err error) {
	if t.Len() != 1 {
		return value, fmt.Errorf("%v has %d elements, not 1", t.Spec(), t.Len())
	}
	values, err := ToSlice[T](t)
	if err != nil {
		return value, err
	}
	return values[0], nil
}

func encode[T Element](values []T) []byte {
	texts, ok := any(values).([]string)
	if !ok {
		return slices.Clone(memory(values))
	}
	var data []byte
	for _, text := range texts {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(text))), text...)
	}
	return data
}

// memory views numbers as bytes, which on the little-endian targets of dfnode is their encoding.
func memory[T Element](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

func dtypeOf[T Element]() DType {
	var zero T
	switch any(zero).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case F16:
		return Float16
	case BF16:
		return BFloat16
	case float32:
		return Float32
	case float64:
		return Float64
	case complex64:
		return Complex64
	case complex128:
		return Complex128
	default:
		return String
	}
}
