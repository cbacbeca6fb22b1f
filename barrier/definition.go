package barrier

import (
	"cmp"
	"slices"
	"strings"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

const (
	maxComponents        = 64
	maxKeyBytes          = 1024
	maxValueBytes        = 16 << 20
	defaultMaxIncomplete = 10_000_000
	// maxTupleBytes ensures that every tuple fits a reply, so that none can block the line for ever.
	maxTupleBytes = 32 << 20
	maxGroupSize  = 4096
)

// Definition is what is fixed when a barrier is made.
type Definition struct {
	Name       string
	Components []tensor.Spec
	// Names is empty, or has one for each component, which may be empty.
	Names []string

	Options *pb.BarrierOptions
}

func (d *Definition) check() error {
	if err := wire.CheckName("barrier", d.Name); err != nil {
		return err
	}
	if n := len(d.Components); n == 0 || n > maxComponents {
		return fault.Invalid.Errorf("a barrier has 1 to %d components, not %d", maxComponents, n)
	}
	total := 0
	for i, spec := range d.Components {
		size, err := spec.MinBytes()
		if err != nil {
			return fault.Invalid.Errorf("component %d: %v", i, err)
		}
		if size > maxValueBytes {
			return fault.Invalid.Errorf("component %d: a value of %v takes %d bytes, over the value limit of %d", i, spec, size, maxValueBytes)
		}
		total += size
	}
	if d.Options.GetGroupSize() > maxGroupSize {
		return fault.Invalid.Errorf("a group has at most %d tuples, not %d", maxGroupSize, d.Options.GetGroupSize())
	}
	if int64(total) > d.tupleLimit() {
		return fault.Invalid.Errorf("a tuple would take %d bytes, over the tuple limit of %d", total, d.tupleLimit())
	}
	return cmp.Or(d.checkNames(), checkOptions(d.Options))
}

// unit is how many tuples move as one.
func (d *Definition) unit() int64 { return max(d.Options.GetGroupSize(), 1) }

func (d *Definition) grouped() bool { return d.Options.GetGroupSize() > 0 }

func (d *Definition) tupleLimit() int64 { return maxTupleBytes / d.unit() }

// Satisfies fails unless d has the components of wanted, and each option that wanted sets.
func (d *Definition) Satisfies(wanted Definition) error {
	if err := wanted.check(); err != nil {
		return err
	}
	if !slices.EqualFunc(d.Components, wanted.Components, tensor.Spec.Equal) {
		return fault.Exists.Errorf("barrier %q exists with components %v, not %v", d.Name, d.Components, wanted.Components)
	}
	if len(wanted.Names) > 0 && !slices.Equal(d.Labels(d.All()), wanted.Labels(d.All())) {
		return fault.Exists.Errorf("barrier %q exists with components named %v, not %v", d.Name, d.Labels(d.All()), wanted.Labels(d.All()))
	}
	if differences := differences(d.Options, wanted.Options); len(differences) > 0 {
		return fault.Exists.Errorf("barrier %q exists with %s", d.Name, strings.Join(differences, "; "))
	}
	return nil
}

// replyCost returns the most that a tuple adds to a reply besides its key and values, and the least
// that its values take.
func (d *Definition) replyCost() (framing, leastValues int64) {
	framing = 24
	for _, spec := range d.Components {
		if slices.Contains(spec.Shape, tensor.Varying) {
			framing += 6 * int64(len(spec.Shape))
		} else {
			size, _ := spec.MinBytes()
			leastValues += int64(size)
		}
	}
	return framing, leastValues
}
