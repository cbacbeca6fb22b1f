package variable

import (
	"encoding/binary"
	"math"

	"github.com/dfnode/dfnode/tensor"
)

// Processors agree on every IEEE 754 sum but a NaN, whose sign and payload differ. These stand for all.
const (
	nan16  = 0x7e00
	nanB16 = 0x7fc0
	nan32  = 0x7fc0_0000
	nan64  = 0x7ff8_0000_0000_0000
)

// accumulate adds or subtracts the numbers in operand to those in total. If an integer does not fit,
// it stops there and returns its position.
func accumulate(dtype tensor.DType, total, operand []byte, subtract bool) (element int, fits bool) {
	switch dtype {
	case tensor.Complex64:
		dtype = tensor.Float32
	case tensor.Complex128:
		dtype = tensor.Float64
	}
	size, add := dtype.Size(), adder(dtype, subtract)
	for at := 0; at < len(total); at += size {
		sum, fits := add(load(total[at:], size), load(operand[at:], size))
		if !fits {
			return at / size, false
		}
		store(total[at:], size, sum)
	}
	return 0, true
}

// An addition works on the bits of two numbers.
type addition func(a, b uint64) (sum uint64, fits bool)

func adder(dtype tensor.DType, subtract bool) addition {
	bits := 8 * dtype.Size()
	switch dtype {
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		return integerAdder[int64](bits, subtract)
	case tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64:
		return integerAdder[uint64](bits, subtract)
	}
	var negate uint64
	if subtract {
		negate = 1 << (bits - 1)
	}
	return func(a, b uint64) (uint64, bool) { return addFloats(dtype, a, b^negate), true }
}

// integerAdder moves the numbers to the top of a word, where every width overflows as the word does.
func integerAdder[Word int64 | uint64](bits int, subtract bool) addition {
	shift := 64 - bits
	return func(a, b uint64) (uint64, bool) {
		x, y := Word(a<<shift), Word(b<<shift)
		if subtract {
			return uint64(x-y) >> shift, (x-y > x) == (y < 0)
		}
		return uint64(x+y) >> shift, (x+y < x) == (y < 0)
	}
}

// addFloats rounds the 16-bit types twice. That is exact, as float32 has over twice their precision.
func addFloats(dtype tensor.DType, a, b uint64) uint64 {
	switch dtype {
	case tensor.Float16:
		sum := tensor.F16(a).Float32() + tensor.F16(b).Float32()
		return canonical(float64(sum), uint64(tensor.NewF16(sum)), nan16)
	case tensor.BFloat16:
		sum := tensor.BF16(a).Float32() + tensor.BF16(b).Float32()
		return canonical(float64(sum), uint64(tensor.NewBF16(sum)), nanB16)
	case tensor.Float32:
		sum := math.Float32frombits(uint32(a)) + math.Float32frombits(uint32(b))
		return canonical(float64(sum), uint64(math.Float32bits(sum)), nan32)
	}
	sum := math.Float64frombits(a) + math.Float64frombits(b)
	return canonical(sum, math.Float64bits(sum), nan64)
}

func canonical(sum float64, bits, nan uint64) uint64 {
	if math.IsNaN(sum) {
		return nan
	}
	return bits
}

func load(data []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	}
	return binary.LittleEndian.Uint64(data)
}

func store(data []byte, size int, bits uint64) {
	switch size {
	case 1:
		data[0] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(data, uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(data, uint32(bits))
	default:
		binary.LittleEndian.PutUint64(data, bits)
	}
}
