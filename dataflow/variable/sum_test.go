package variable

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/dfnode/dfnode/tensor"
)

func TestIntegersAreExactOrOverflow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for dtype := tensor.Int8; dtype <= tensor.Uint64; dtype++ {
		bits := uint(8 * dtype.Size())
		span, least := new(big.Int).Lsh(big.NewInt(1), bits), new(big.Int)
		if dtype <= tensor.Int64 {
			least.Neg(least.Rsh(span, 1))
		}
		// Most numbers lie near zero, or near an end of the signed or unsigned range.
		number := func() (uint64, *big.Int) {
			near := []uint64{0, 1 << (bits - 1), random.Uint64()}[random.IntN(3)]
			raw := (near + random.Uint64N(5) - 2) << (64 - bits) >> (64 - bits)
			exact := new(big.Int).SetUint64(raw)
			return raw, exact.Add(exact.Mod(exact.Sub(exact, least), span), least)
		}
		for i := range 2000 {
			a, x := number()
			b, y := number()
			want := new(big.Int).Add(x, y)
			if i%2 == 1 {
				want.Sub(x, y)
			}
			above := new(big.Int).Sub(want, least)
			wantFits := above.Sign() >= 0 && above.Cmp(span) < 0
			if got, fits := adder(dtype, i%2 == 1)(a, b); fits != wantFits || fits && got != new(big.Int).Mod(want, span).Uint64() {
				t.Fatalf("%v: %v and %v gave %#x, %v; want %v", dtype, x, y, got, fits, want)
			}
		}
	}
}

func TestFloatsHaveTheSameBitsOnEveryProcessor(t *testing.T) {
	for _, c := range []struct {
		dtype      tensor.DType
		a, b, want uint64
		subtract   bool
	}{
		{tensor.Float64, 0xfff8_0000_0000_0123, 0x7ff0_0000_0000_0456, nan64, false},
		{tensor.Float64, 0x7ff0 << 48, 0x7ff0 << 48, nan64, true}, // x86 would set the sign
		{tensor.Float64, math.Float64bits(0.5), math.Float64bits(2), math.Float64bits(-1.5), true},
		{tensor.Float32, 0x3f80_0000, 0xffa0_0001, nan32, false},
		{tensor.Float32, 0x7f80_0000, 0xff80_0000, nan32, false},
		{tensor.Float32, 1, 1, 2, false},                               // subnormals are kept
		{tensor.Float32, 0x7f7f_ffff, 0x7f7f_ffff, 0x7f80_0000, false}, // to infinity
		{tensor.Float32, 0x8000_0000, 0, 0x8000_0000, true},            // -0 - 0
		{tensor.Float16, 0xfd01, 0x3c00, nan16, false},
		{tensor.Float16, 0x6800, 0x3c00, 0x6800, false}, // 2048 + 1 ties down to even
		{tensor.Float16, 0x6801, 0x3c00, 0x6802, false}, // 2050 + 1 ties up
		{tensor.BFloat16, 0xff81, 0x3f80, nanB16, true},
		{tensor.BFloat16, 0x4380, 0x3f80, 0x4380, false}, // 256 + 1
		{tensor.BFloat16, 0x4381, 0x3f80, 0x4382, false},
	} {
		if got, _ := adder(c.dtype, c.subtract)(c.a, c.b); got != c.want {
			t.Errorf("%v: %#x and %#x gave %#x, want %#x", c.dtype, c.a, c.b, got, c.want)
		}
	}
}

func TestEveryNumericDTypeAddsElementByElement(t *testing.T) {
	check := func(a, b, want tensor.Tensor) {
		t.Helper()
		total := a.Clone().Bytes()
		if _, fits := accumulate(a.DType(), total, b.Bytes(), false); !fits || string(total) != string(want.Bytes()) {
			t.Errorf("%v: got %x, want %x", a.DType(), total, want.Bytes())
		}
	}
	check(tensor.Vector([]int8{-1, 2}), tensor.Vector([]int8{1, -5}), tensor.Vector([]int8{0, -3}))
	check(tensor.Vector([]uint16{255, 2}), tensor.Vector([]uint16{1, 5}), tensor.Vector([]uint16{256, 7}))
	check(tensor.Vector([]int32{-1, 2}), tensor.Vector([]int32{1, -5}), tensor.Vector([]int32{0, -3}))
	check(tensor.Vector([]complex64{1 + 2i, 3}), tensor.Vector([]complex64{1i, 1}), tensor.Vector([]complex64{1 + 3i, 4}))
	check(tensor.Vector([]complex128{1 + 2i, 3}), tensor.Vector([]complex128{1i, 1}), tensor.Vector([]complex128{1 + 3i, 4}))
}
