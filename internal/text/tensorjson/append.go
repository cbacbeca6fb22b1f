package tensorjson

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dfnode/dfnode/tensor"
)

// maxEmptyArrays bounds the text of a tensor without elements, whose shape costs its sender nothing.
const maxEmptyArrays = 1 << 16

// Append writes t as JSON. A tensor that would be more than 65,536 empty arrays is written as
// {"shape":[...]} instead.
func Append(dst []byte, t tensor.Tensor) []byte {
	w := writer{text: dst, dtype: t.DType(), data: t.Bytes()}
	if emptyArrays(t.Shape()) <= maxEmptyArrays {
		w.nested(t.Shape())
		return w.text
	}
	sizes := make([]int64, len(t.Shape()))
	for d, size := range t.Shape() {
		sizes[d] = int64(size)
	}
	return append(Append(append(dst, `{"shape":`...), tensor.Vector(sizes)), '}')
}

func emptyArrays(shape tensor.Shape) int {
	count := 1
	for _, size := range shape {
		if size == 0 {
			return count
		}
		count *= size
	}
	return 0
}

// AppendString writes text as a JSON string, or as {"base64":"..."} if it is not UTF-8.
func AppendString(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), text), `"}`...)
	}
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on what is not UTF-8
	return dst
}

type writer struct {
	text  []byte
	dtype tensor.DType
	data  []byte // the elements not yet written
}

func (w *writer) nested(shape tensor.Shape) {
	if len(shape) == 0 {
		w.element(w.dtype)
		return
	}
	w.text = append(w.text, '[')
	for i := range shape[0] {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		w.nested(shape[1:])
	}
	w.text = append(w.text, ']')
}

func (w *writer) element(dtype tensor.DType) {
	switch dtype {
	case tensor.Bool:
		w.text = strconv.AppendBool(w.text, w.next(dtype) == 1)
	case tensor.String:
		size := w.next(tensor.Uint32)
		w.text, w.data = AppendString(w.text, w.data[:size]), w.data[size:]
	case tensor.Complex64:
		w.pair(tensor.Float32)
	case tensor.Complex128:
		w.pair(tensor.Float64)
	case tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
		w.text = appendFloat(w.text, w.next(dtype), dtype)
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		unused := 64 - 8*dtype.Size()
		w.text = strconv.AppendInt(w.text, int64(w.next(dtype)<<unused)>>unused, 10)
	default:
		w.text = strconv.AppendUint(w.text, w.next(dtype), 10)
	}
}

func (w *writer) pair(part tensor.DType) {
	w.text = append(appendFloat(append(w.text, '['), w.next(part), part), ',')
	w.text = append(appendFloat(w.text, w.next(part), part), ']')
}

// next consumes the bits of one element.
func (w *writer) next(dtype tensor.DType) uint64 {
	var word [8]byte
	w.data = w.data[copy(word[:dtype.Size()], w.data):]
	return binary.LittleEndian.Uint64(word[:])
}
