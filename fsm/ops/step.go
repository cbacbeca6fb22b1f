package fsm

import (
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// stepOwner returns the owner for an object that is made in a step, or nothing for no step.
func (t *tx) stepOwner(step string) (owner string, err error) {
	if step == "" {
		return "", nil
	}
	if err := wire.CheckName("step", step); err != nil {
		return "", err
	}
	if _, found := t.objects.Get(graphs.key(step)); !found {
		return "", fault.NotFound.Errorf("step %q does not exist, or has ended", step)
	}
	return graphs.key(step), nil
}

// madeIn fails if a caller counts on an existing object going with a step, and it would not.
func (k kind[T]) madeIn(s *state, name, step string) error {
	if held, found := s.objects.Get(k.key(name)); found && step != "" && held.owner != graphs.key(step) {
		return fault.Exists.Errorf("%s %q exists, and was not made in step %q", string(k), name, step)
	}
	return nil
}
