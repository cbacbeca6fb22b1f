package barrier

import (
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// Set has a bit for each of some components.
type Set uint64

func only(component int) Set { return 1 << component }

func (s Set) covers(other Set) bool { return s&other == other }

// Members returns the components, in order.
func (s Set) Members() (components []int) {
	for ; s != 0; s &= s - 1 {
		components = append(components, bits.TrailingZeros64(uint64(s)))
	}
	return components
}

// All returns every component.
func (d *Definition) All() Set { return only(len(d.Components)) - 1 }

var validName = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_.-]{0,63})?$`)

func (d *Definition) checkNames() error {
	if len(d.Names) != 0 && len(d.Names) != len(d.Components) {
		return fault.Invalid.Errorf("there are %d components but %d names", len(d.Components), len(d.Names))
	}
	for i, name := range d.Names {
		if !validName.MatchString(name) {
			return fault.Invalid.Errorf(`%.80q cannot name a component: use up to 64 letters, digits and "_.-", starting with a letter or "_"`, name)
		}
		if name != "" && slices.Index(d.Names, name) < i {
			return fault.Invalid.Errorf("two components are named %q", name)
		}
	}
	return nil
}

// Labels returns the name of each component of a set, or else its number.
func (d *Definition) Labels(s Set) (labels []string) {
	for _, component := range s.Members() {
		labels = append(labels, d.label(component))
	}
	return labels
}

func (d *Definition) label(component int) string {
	if len(d.Names) > 0 && d.Names[component] != "" {
		return d.Names[component]
	}
	return strconv.Itoa(component)
}

// Find returns the component that has a name or a number.
func (d *Definition) Find(label string) (int, error) {
	if component := slices.Index(d.Names, label); component >= 0 && label != "" {
		return component, nil
	}
	if number, err := strconv.ParseUint(label, 10, 8); err == nil && int(number) < len(d.Components) {
		return int(number), nil
	}
	return 0, fault.Invalid.Errorf("barrier %q has no component %.80q, only %s", d.Name, label, strings.Join(d.Labels(d.All()), ", "))
}

// FindAll is Find for several.
func (d *Definition) FindAll(labels ...string) (found Set, _ error) {
	for _, label := range labels {
		component, err := d.Find(label)
		if err != nil {
			return 0, err
		}
		found |= only(component)
	}
	return found, nil
}
