package tensorjson

import (
	"testing"

	"github.com/dfnode/dfnode/tensor"
)

func TestInfer(t *testing.T) {
	for _, c := range []struct {
		text  string
		dtype tensor.DType
		want  string
	}{
		{"7", 0, "int64"}, {"1e3", 0, "float64"}, {" [ [1, 2],\n[3, NaN]]", 0, "float64:2x2"}, {"[false]", 0, "bool:1"},
		{`["[1.5"]`, 0, "string:1"}, {`{"base64":"/w=="}`, 0, "string"}, {"[[1,2,3]]", tensor.Uint8, "uint8:1x3"},
		{"[1,2]", tensor.Complex64, "complex64"}, {"[[1,2]]", tensor.Complex128, "complex128:1"}, {"[]", tensor.Complex64, "complex64:0"},
	} {
		if got, err := NewParser(Infer([]byte(c.text), c.dtype), 1<<10).Parse([]byte(c.text)); err != nil || got.Spec().String() != c.want {
			t.Errorf("%q is %v, %v; want %s", c.text, got, err, c.want)
		}
	}
}

// FuzzInfer holds that what is read without a declared shape is printed so that it reads back.
func FuzzInfer(f *testing.F) {
	f.Add([]byte("[[1,2],[3,4.5]]"), uint8(0))
	f.Add([]byte("[[1,2]]"), uint8(tensor.Complex64))
	f.Fuzz(func(t *testing.T, text []byte, dtype uint8) {
		value, err := NewParser(Infer(text, tensor.DType(dtype)%(tensor.String+1)), 1<<16).Parse(text)
		if err != nil || value.Len() == 0 {
			return
		}
		printed := Append(nil, value)
		if again, err := NewParser(Infer(printed, value.DType()), 1<<16).Parse(printed); err != nil || !again.Equal(value) {
			t.Fatalf("%q printed as %q, which reads as %v, %v", text, printed, again, err)
		}
	})
}
