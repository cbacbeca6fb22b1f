package ops

import (
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// stepOwner returns the owner for an object that is made in a step, or nothing for no step.
func stepOwner(t *fsm.Tx, step string) (owner string, err error) {
	if step == "" {
		return "", nil
	}
	if err := wire.CheckName("step", step); err != nil {
		return "", err
	}
	if _, found := graphs.Find(t.State, step); !found {
		return "", fault.NotFound.Errorf("step %q does not exist, or has ended", step)
	}
	return graphs.Key(step), nil
}

// madeIn fails if a caller counts on an existing object going with a step, and it would not.
func madeIn[T fsm.Object](k fsm.Kind[T], s *fsm.State, name, step string) error {
	if step != "" && k.Owner(s, name) != step {
		return fault.Exists.Errorf("%s %q exists, and was not made in step %q", string(k), name, step)
	}
	return nil
}
