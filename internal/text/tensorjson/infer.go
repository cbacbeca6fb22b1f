package tensorjson

import (
	"bytes"
	"slices"

	"github.com/dfnode/dfnode/tensor"
)

// Infer returns the spec under which to parse a text whose shape nobody has declared. Every dimension
// varies. Without a dtype, it chooses among bool, string, int64 and float64 by the look of the text.
func Infer(text []byte, dtype tensor.DType) tensor.Spec {
	elements := bytes.TrimLeft(text, "[ \t\r\n")
	rank := bytes.Count(text[:len(text)-len(elements)], []byte("["))
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(elements, []byte(prefix)) })
	}
	switch {
	case dtype == tensor.Complex64 || dtype == tensor.Complex128:
		if rank > 0 && !starts("]") {
			rank--
		}
	case dtype != 0:
	case starts(`"`, "{"):
		dtype = tensor.String
	case starts("true", "false"):
		dtype = tensor.Bool
	case bytes.ContainsAny(elements, ".eENI"):
		dtype = tensor.Float64
	default:
		dtype = tensor.Int64
	}
	return tensor.Spec{DType: dtype, Shape: slices.Repeat(tensor.Shape{tensor.Varying}, min(rank, tensor.MaxRank))}
}
