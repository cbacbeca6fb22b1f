package tensorjson

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/tensor"
)

func parser(t testing.TB, spec string) *Parser {
	t.Helper()
	parsed, err := tensor.ParseSpec(spec)
	if err != nil {
		t.Fatal(err)
	}
	return NewParser(parsed, 1<<20)
}

// accepted holds a spec, a text, and how it is written back if that differs.
var accepted = [][3]string{
	{"bool:2", `[true,false]`},
	{"int8:2", `[-128,127]`},
	{"int16:2", `[-32768,32767]`},
	{"int32:2x3", ` [[1,2,3], [4,5,-6]] `, `[[1,2,3],[4,5,-6]]`},
	{"int64:3", `[-9223372036854775808,9223372036854775807,9007199254740993]`},
	{"uint64", `18446744073709551615`},
	{"uint64", `1.8446744073709551615e19`, `18446744073709551615`},
	{"uint8:?", `[1.0,1e2,2500E-1,0.07e+2,-0,-0.0,0e99999999999999999999]`, `[1,100,250,7,0,0,0]`},
	{"int64", `-9007199254740993.000`, `-9007199254740993`},
	{"float32:?", `[0.1,16777216,-0,1e-50,3.4028235e38]`, `[0.1,16777216.0,-0.0,0.0,3.4028235e+38]`},
	{"float64:?", `[0.1,5e-324,1099511627776.5,1e+21]`},
	{"float16:?", `[0.1,65504,65519.99,6e-8,-1.5]`, `[0.1,65504.0,65504.0,6e-8,-1.5]`},
	{"float16:2", `[2049,2049.00000001]`, `[2048.0,2050.0]`},
	{"bfloat16:?", `[0.3,3.14159,1e38,257,257.0000001]`, `[0.3,3.14,1e+38,256.0,258.0]`},
	{"float16:3", `["NaN","Infinity","-Infinity"]`},
	{"float64:3", `[NaN,Infinity,-Infinity]`, `["NaN","Infinity","-Infinity"]`},
	{"complex64:2", `[[1.5,-0.1],["NaN",0.0]]`},
	{"complex128", `[0.1,1e+300]`},
	{"string:?", `["","é\n\"<","NaN or Infinity",{"base64":"/wA="}]`},
	{"string:2", `[{"base64":"aGk="},"\ud83d\ude00"]`, `["hi","😀"]`},
	{"int32:?", `[]`},
	{"int32:?x3", `[]`},
	{"int32:2x?x?", `[[],[]]`},
	{"int32:?x?", `[[1,2],[3,4],[5,6]]`},
}

func TestRoundTrip(t *testing.T) {
	for _, c := range accepted {
		spec, text, want := c[0], c[1], c[2]
		if want == "" {
			want = text
		}
		p := parser(t, spec)
		value, err := p.Parse([]byte(text))
		if err != nil || !p.spec.Matches(value) {
			t.Errorf("%s as %s: got %v, %v", text, spec, value, err)
		} else if got := string(Append(nil, value)); got != want {
			t.Errorf("%s as %s is written as %s, want %s", text, spec, got, want)
		}
	}
}

func TestParsedBytes(t *testing.T) {
	for text, want := range map[string]tensor.Tensor{
		`[-2,258]`:  tensor.Vector([]int16{-2, 258}),
		`[1.5,-2]`:  tensor.Scalar(complex64(complex(1.5, -2))),
		`["a","b"]`: tensor.Vector([]string{"a", "b"}),
		`1`:         tensor.Scalar(tensor.F16(0x3c00)),
		`-1`:        tensor.Scalar(tensor.BF16(0xbf80)),
	} {
		if got, err := NewParser(want.Spec(), 100).Parse([]byte(text)); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v %x, %v; want %v %x", text, got, got.Bytes(), err, want, want.Bytes())
		}
	}
}

var refused = [][3]string{
	{"int8", `128`, "128 does not fit int8"},
	{"uint8:2", `[0,-1]`, "value[1], for uint8:2: -1 does not fit uint8"},
	{"int64", `9223372036854775808`, "does not fit int64"},
	{"uint64", `1e20`, "does not fit uint64"},
	{"int64", `1e99999999999999999999`, "does not fit int64"},
	{"int64", `1e-99999999999999999999`, "is not an integer"},
	{"int64", `9007199254740992.5`, "is not an integer"},
	{"int32", `NaN`, "NaN is not an integer"},
	{"int32", `"1"`, "expected an integer, found a string"},
	{"int32", `null`, "found null"},
	{"bool", `1`, "expected true or false"},
	{"float16", `65520`, "does not fit float16"},
	{"bfloat16", `3.4e38`, "does not fit bfloat16"},
	{"bfloat16", `1e39`, "does not fit bfloat16"},
	{"float32", `-1e39`, "does not fit float32"},
	{"float64", `1e309`, "does not fit float64"},
	{"float64", `1NaN`, "does not fit"},
	{"float64", `"1.5"`, "found a string"},
	{"complex64", `1`, "expected a pair"},
	{"complex64", `[1]`, "expected a number, found nothing more"},
	{"complex64", `[1,2,3]`, "the end of the pair"},
	{"string", `NaN`, "expected a string, found a number"},
	{"string", "\"\xff\"", "invalid UTF-8"},
	{"string", `"\ud800"`, "surrogate"},
	{"string", `{"base64":"*"}`, "illegal base64"},
	{"string", `{"hex":"00"}`, `{"base64":"..."}`},
	{"string", `{"base64":"","x":1}`, `{"base64":"..."}`},
	{"int32:2x2", `[[1,2],[3]]`, "value[1], for int32:2x2: the array's length is 1, but must be 2"},
	{"int32:2", `[1,2,3]`, "too long: its length must be 2"},
	{"int32:2", `[]`, "length is 0"},
	{"int32:2", `1`, "expected an array, found a number"},
	{"int32:?x?", `[[],[1]]`, "value[1], for int32:?x?: the array is too long"},
	{"int32:?", `[1,`, "ends too soon"},
	{"int32:?", `[1 2]`, "not valid JSON at byte 4"},
	{"int32", `1 2`, "more text follows"},
	{"int32", ``, "ends too soon"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refused {
		if _, err := parser(t, c[0]).Parse([]byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s as %s: got %v, want an error with %q", c[1], c[0], err, c[2])
		}
	}
}

func TestHostileSizes(t *testing.T) {
	if _, err := parser(t, "int32:?x?").Parse([]byte(strings.Repeat("[", 1<<22))); err == nil || !strings.HasPrefix(err.Error(), "value[0][0],") {
		t.Errorf("deep nesting: got %v", err)
	}
	if _, err := parser(t, "int64").Parse([]byte(strings.Repeat("9", 1<<20))); err == nil || len(err.Error()) > 200 {
		t.Errorf("a long number: got %.300v", err)
	}
	if _, err := parser(t, "float64:?").Parse([]byte("[" + strings.Repeat("0,", 1<<17) + "0]")); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a value past the limit: got %v", err)
	}
	hollow, err := tensor.New(tensor.Int8, tensor.Shape{1 << 39, 0}, nil)
	if got := string(Append(nil, hollow)); err != nil || got != `{"shape":[549755813888,0]}` {
		t.Errorf("a huge shape without elements: got %s, %v", got, err)
	}
}

// rowParser reads rows of one component, which every number names.
func rowParser(spec tensor.Spec, only int) *RowParser {
	return NewRowParser([]tensor.Spec{spec}, func(label string) (int, error) {
		_, err := strconv.Atoi(label)
		return 0, err
	}, only, 1<<20)
}

func TestKeyed(t *testing.T) {
	p := rowParser(tensor.Spec{DType: tensor.Float32}, 0)
	for text, want := range map[string]string{
		`{"key":"a"}`:                      `"value" is missing`,
		`{"value":1}`:                      `"key" is missing`,
		`{"key":"a","value":1,"vaule":2}`:  `unknown field "vaule"`,
		`{"key":"a","key":"b","value":1}`:  `"key" is repeated`,
		`{"key":NaN,"value":1}`:            "key: expected a string, found a number",
		"{\"key\":\"\xc3\",\"value\":1}":   "invalid UTF-8",
		`{"key":"a","value":1}{"key":"b"}`: "more text follows",
		`{"key":"a","value":1`:             "ends too soon",
		`[1]`:                              "expected an object",
	} {
		if _, err := p.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
	row, err := p.Parse([]byte(`{"value": 2.5, "version": 3, "group": "g", "key": "NaN\u00e9"}` + "\r\n"))
	if err != nil || row.Key != "NaNé" || row.Group != "g" || row.Version != 3 || !row.Values[0].Equal(tensor.Scalar[float32](2.5)) {
		t.Errorf("got %+v, %v", row, err)
	}
}

func TestEvery16BitFloatReadsBack(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		p := parser(t, dtype.String())
		for bits := range uint64(1 << 16) {
			if math.IsNaN(fromBits(bits, dtype)) {
				continue
			}
			want, _ := tensor.New(dtype, nil, []byte{byte(bits), byte(bits >> 8)})
			text := Append(nil, want)
			if got, err := p.Parse(text); err != nil || !got.Equal(want) {
				t.Fatalf("%v %#x is written as %s, which reads as %x, %v", dtype, bits, text, got.Bytes(), err)
			}
		}
	}
}

// FuzzParse checks that whatever is accepted matches its spec and survives a round trip.
func FuzzParse(f *testing.F) {
	for _, c := range append(accepted, refused...) {
		f.Add(c[0], []byte(`{"key":"k","value":`+c[1]+`}`))
		f.Add(c[0], []byte(`{"key":"k","group":"g","version":1,"values":{"0":`+c[1]+`}}`))
	}
	f.Fuzz(func(t *testing.T, specText string, line []byte) {
		spec, err := tensor.ParseSpec(specText)
		if err != nil {
			return
		}
		p := NewParser(spec, 1<<20)
		row, err := rowParser(spec, -bytes.Count(line, []byte(`"values"`))).Parse(line)
		if err != nil || emptyArrays(row.Values[0].Shape()) > maxEmptyArrays {
			return
		}
		value := row.Values[0]
		text := Append(nil, value)
		if again, err := p.Parse(text); err != nil || !again.Equal(value) || !spec.Matches(value) {
			t.Fatalf("%s as %v is written as %s, which reads as %v %x, %v", line, spec, text, again, again.Bytes(), err)
		}
	})
}
