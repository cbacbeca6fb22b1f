package tensorjson

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dfnode/dfnode/tensor"
)

// precision is the size at which to parse a dtype's numbers. The 16-bit types take 64, so that
// toBits can tell a tie from a near tie.
func precision(dtype tensor.DType) int {
	if dtype == tensor.Float32 {
		return 32
	}
	return 64
}

// toBits rounds f to the nearest value of a float dtype.
func toBits(f float64, dtype tensor.DType) uint64 {
	switch dtype {
	case tensor.Float16:
		return uint64(tensor.NewF16(roundToOdd(f)))
	case tensor.BFloat16:
		return uint64(tensor.NewBF16(roundToOdd(f)))
	case tensor.Float32:
		return uint64(math.Float32bits(float32(f)))
	default:
		return math.Float64bits(f)
	}
}

func fromBits(bits uint64, dtype tensor.DType) float64 {
	switch dtype {
	case tensor.Float16:
		return float64(tensor.F16(bits).Float32())
	case tensor.BFloat16:
		return float64(tensor.BF16(bits).Float32())
	case tensor.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

// roundToOdd narrows f such that rounding the result to 16 bits equals rounding f itself.
func roundToOdd(f float64) float32 {
	near := float32(f)
	if float64(near) == f || math.IsNaN(f) {
		return near
	}
	bits := math.Float32bits(near)
	if math.Abs(float64(near)) > math.Abs(f) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}

// appendFloat writes the shortest number that reads back as the same bits. It always has a point or
// an exponent, so that readers such as Python's keep it a float, and keep the sign of zero.
func appendFloat(dst []byte, bits uint64, dtype tensor.DType) []byte {
	f := fromBits(bits, dtype)
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case dtype.Size() == 2:
		f = shortest16(f, dtype)
	}
	start := len(dst)
	dst = jsontext.AppendFloat(dst, f, precision(dtype))
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// shortest16 returns the nearest number of fewest digits that rounds to the 16-bit value f.
func shortest16(f float64, dtype tensor.DType) float64 {
	if f == math.Trunc(f) && math.Abs(f) < 1<<24 {
		return f // 65500 would be no shorter than 65504
	}
	bits := toBits(f, dtype)
	var buffer [32]byte
	for decimals := 0; ; decimals++ {
		near, _ := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], f, 'e', decimals, 64)), 64)
		if toBits(near, dtype) == bits {
			return near
		}
	}
}
