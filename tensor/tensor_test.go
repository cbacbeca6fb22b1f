package tensor

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func roundTrip[T Element](t *testing.T, dtype DType, encoded string, values ...T) {
	t.Helper()
	made := Vector(values)
	if made.DType() != dtype || string(made.Bytes()) != encoded {
		t.Errorf("%v became %v %q, want %v %q", values, made.DType(), made.Bytes(), dtype, encoded)
	}
	read, err := New(dtype, Shape{len(values)}, []byte(encoded))
	if back, _ := ToSlice[T](read); err != nil || !slices.Equal(back, values) {
		t.Errorf("%v came back as %v, %v", values, back, err)
	}
	if parsed, _ := ParseDType(dtype.String()); parsed != dtype {
		t.Errorf("%v parses as %v", dtype, parsed)
	}
}

func TestEachDTypeHasItsEncoding(t *testing.T) {
	roundTrip(t, Bool, "\x01\x00", true, false)
	roundTrip[int8](t, Int8, "\x80", math.MinInt8)
	roundTrip[int16](t, Int16, "\xfe\xff", -2)
	roundTrip[int32](t, Int32, "\x01\x02\x00\x00", 0x201)
	roundTrip[int64](t, Int64, "\x00\x00\x00\x00\x00\x00\x00\x80", math.MinInt64)
	roundTrip[uint8](t, Uint8, "\xff", 255)
	roundTrip[uint16](t, Uint16, "\x01\x00", 1)
	roundTrip[uint32](t, Uint32, "\x01\x00\x00\x00", 1)
	roundTrip[uint64](t, Uint64, strings.Repeat("\xff", 8), math.MaxUint64)
	roundTrip(t, Float16, "\x00\x3c", NewF16(1))
	roundTrip(t, BFloat16, "\x80\x3f", NewBF16(1))
	roundTrip[float32](t, Float32, "\x00\x00\x80\x3f", 1)
	roundTrip[float64](t, Float64, "\x00\x00\x00\x00\x00\x00\xf0\x3f", 1)
	roundTrip[complex64](t, Complex64, "\x00\x00\x80\x3f\x00\x00\x00\x40", 1+2i)
	roundTrip[complex128](t, Complex128, strings.Repeat("\x00", 15)+"\x40", 2i)
	roundTrip(t, String, "\x00\x00\x00\x00\x02\x00\x00\x00\xff\x00", "", "\xff\x00")
	roundTrip[string](t, String, "")
}

func TestBFloat16RoundsToNearestEven(t *testing.T) {
	for bits, want := range map[uint32]BF16{0x3f808000: 0x3f80, 0x3f818000: 0x3f82, 0x3f808001: 0x3f81, 0x7f7fffff: 0x7f80, 0x7f800001: 0x7fc0} {
		if got := NewBF16(math.Float32frombits(bits)); got != want {
			t.Errorf("%#x became %#x, want %#x", bits, got, want)
		}
	}
}

func TestATensorDoesNotFollowItsSlice(t *testing.T) {
	values := []int32{1, 2, 3, 4}
	matrix, err := FromSlice(values, 2, 2)
	values[2] = 9
	rows, _ := matrix.Unstack()
	if err != nil || len(rows) != 2 || !rows[1].Equal(Vector([]int32{3, 4})) {
		t.Fatalf("got %v, %v", rows, err)
	}
}

func TestRefusals(t *testing.T) {
	second := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"needs 8 bytes":       second(New(Int32, Shape{2}, make([]byte, 7))),
		"takes 8 bytes":       second(New(Int32, Shape{2}, make([]byte, 9))),
		"needs 13 bytes":      second(New(String, nil, []byte("\x09\x00\x00\x00ab"))),
		"not 0 or 1":          second(New(Bool, nil, []byte{2})),
		"unknown dtype 0":     second(New(0, nil, nil)),
		"negative":            second(New(Int8, Shape{-1}, nil)),
		"overflows":           second(New(Int8, Shape{0, 1 << 40, 1 << 40}, nil)),
		"holds 6 elements":    second(FromSlice([]int8{1}, 2, 3)),
		"holds int8, not":     second(ToSlice[uint8](Scalar[int8](1))),
		"has 2 elements":      second(ToScalar[bool](Vector([]bool{true, true}))),
		"no rows":             second(Scalar(true).Unstack()),
		`unknown dtype "f32"`: second(ParseSpec("f32")),
		`dimension "0"`:       second(ParseSpec("int8:2x0")),
		`dimension ""`:        second(ParseSpec("int8:")),
		"rank 33":             second(ParseSpec("int8:1" + strings.Repeat("x1", 32))),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzParseSpec(f *testing.F) {
	for _, text := range []string{"string", "float32:2x3", "int32:?x4", "bool:99999999999999999999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := ParseSpec(text)
		if again, _ := ParseSpec(spec.String()); err == nil && !again.Equal(spec) {
			t.Fatalf("%q is %v, which reads back as %v", text, spec, again)
		}
	})
}
