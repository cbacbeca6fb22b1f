package tensor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// Varying stands in a Spec for a dimension that may differ from value to value.
	Varying = -1
	// MaxRank is the most dimensions that a tensor may have.
	MaxRank = 32
	// maxElements keeps byte counts far from overflow.
	maxElements = 1 << 40
)

// Shape holds the size of each dimension. A scalar has none.
type Shape []int

// String returns a form such as "2x3" or "?x3", and "scalar" for a scalar.
func (s Shape) String() string {
	if len(s) == 0 {
		return "scalar"
	}
	sizes := make([]string, len(s))
	for i, size := range s {
		sizes[i] = strconv.Itoa(size)
		if size == Varying {
			sizes[i] = "?"
		}
	}
	return strings.Join(sizes, "x")
}

// elements multiplies the dimensions. A zero among them does not excuse absurd others.
func (s Shape) elements() (int, error) {
	if len(s) > MaxRank {
		return 0, fmt.Errorf("a shape of rank %d is over the limit of %d", len(s), MaxRank)
	}
	count, bound := 1, 1
	for _, size := range s {
		if size < 0 {
			return 0, fmt.Errorf("shape %v has a negative dimension", []int(s))
		}
		if size > maxElements/bound {
			return 0, fmt.Errorf("shape %v overflows: it has more than 2^40 elements", s)
		}
		count, bound = count*size, bound*max(size, 1)
	}
	return count, nil
}

// Spec describes the tensors that may stand in one place, such as a component of a barrier.
type Spec struct {
	DType DType
	// Each dimension is positive or Varying.
	Shape Shape
}

// ParseSpec reads the form that Spec.String writes: "string", "float32:2x3" or "int32:?".
func ParseSpec(text string) (Spec, error) {
	name, sizes, shaped := strings.Cut(text, ":")
	dtype, err := ParseDType(name)
	if err != nil || !shaped {
		return Spec{DType: dtype}, err
	}
	spec := Spec{DType: dtype}
	for field := range strings.SplitSeq(sizes, "x") {
		size, err := strconv.Atoi(field)
		if field == "?" {
			size = Varying
		} else if err != nil || size <= 0 {
			return Spec{}, fmt.Errorf("dimension %.40q in %.80q is neither ? nor a positive integer that fits 64 bits", field, text)
		}
		spec.Shape = append(spec.Shape, size)
	}
	if _, err := spec.MinBytes(); err != nil {
		return Spec{}, err
	}
	return spec, nil
}

func (s Spec) String() string {
	if len(s.Shape) == 0 {
		return s.DType.String()
	}
	return s.DType.String() + ":" + s.Shape.String()
}

// MinBytes returns the size of a value whose varying dimensions are 1 and whose strings are empty.
// It fails if the spec is not valid.
func (s Spec) MinBytes() (int, error) {
	if err := s.DType.check(); err != nil {
		return 0, err
	}
	least := slices.Clone(s.Shape)
	for i, size := range least {
		if size == Varying {
			least[i] = 1
		}
	}
	count, err := least.elements()
	if err == nil && count == 0 {
		err = fmt.Errorf("shape %v has a dimension of zero", s.Shape)
	}
	return count * s.DType.Size(), err
}

// Equal reports whether two specs are the same.
func (s Spec) Equal(other Spec) bool {
	return s.DType == other.DType && slices.Equal(s.Shape, other.Shape)
}

// Matches reports whether t has the spec's type and shape.
func (s Spec) Matches(t Tensor) bool {
	return s.DType == t.dtype && slices.EqualFunc(s.Shape, t.shape, func(want, got int) bool {
		return want == got || want == Varying
	})
}
