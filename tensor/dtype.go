package tensor

import (
	"fmt"
	"strings"
)

// DType is the type of a tensor's elements. The values are those of the gRPC API.
type DType uint8

// The element types.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
	String
)

// stringPrefix is the size of the length that precedes each element of a String tensor.
const stringPrefix = 4

var dtypes = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Complex64: {"complex64", 8}, Complex128: {"complex128", 16},
	String: {"string", stringPrefix},
}

// ParseDType returns the type of a name such as "float32".
func ParseDType(name string) (DType, error) {
	var names []string
	for d := Bool; d <= String; d++ {
		if d.String() == name {
			return d, nil
		}
		names = append(names, d.String())
	}
	return 0, fmt.Errorf("unknown dtype %.40q: use one of %s", name, strings.Join(names, ", "))
}

func (d DType) String() string {
	if d.check() != nil {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Size returns the bytes of one element; for String, those of an empty one. It is 0 for an unknown type.
func (d DType) Size() int {
	if d.check() != nil {
		return 0
	}
	return dtypes[d].size
}

func (d DType) check() error {
	if d < Bool || d > String {
		return fmt.Errorf("unknown dtype %d", uint8(d))
	}
	return nil
}
