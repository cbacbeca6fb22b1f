package variable

import (
	"cmp"
	"fmt"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Update is a set of writes on conditions, which is well formed whatever the variables hold.
type Update struct {
	conditions []condition
	writes     []write
}

// A condition fails by saying how the variable is instead.
type condition struct {
	name  string
	fails func(Variable) string
}

type write struct {
	name   string
	action pb.VariableAction
	value  tensor.Tensor
}

// Change is what an update does to one variable.
type Change struct {
	Before, After Variable
	// Summed marks the result of an add or a subtract.
	Summed bool
}

// NewUpdate checks the form of an update. The gRPC API describes its parts.
func NewUpdate(conditions []*pb.VariableCondition, writes []*pb.VariableWrite) (u Update, err error) {
	if err := cmp.Or(wire.CheckNameCount("conditions", len(conditions)), wire.CheckNameCount("writes", len(writes))); err != nil {
		return u, err
	}
	u = Update{make([]condition, len(conditions)), make([]write, len(writes))}
	for i, message := range conditions {
		if u.conditions[i], err = newCondition(message); err != nil {
			return u, err
		}
	}
	written := make(map[string]bool, len(writes))
	for i, message := range writes {
		if u.writes[i], err = newWrite(message); err != nil {
			return u, err
		}
		if written[message.Name] {
			return u, fault.Invalid.Errorf("variable %q is written twice in one update", message.Name)
		}
		written[message.Name] = true
	}
	return u, nil
}

func newCondition(message *pb.VariableCondition) (condition, error) {
	c := condition{name: message.GetName()}
	if err := wire.CheckName("variable", c.name); err != nil {
		return c, err
	}
	switch test := message.Test.(type) {
	case *pb.VariableCondition_Version:
		c.fails = func(v Variable) string { return unless(v.Version == test.Version, v, "") }
	case *pb.VariableCondition_Exists:
		c.fails = func(v Variable) string { return unless(v.Exists() == test.Exists, v, "") }
	case *pb.VariableCondition_Value:
		want, err := wire.TensorFromProto(test.Value)
		if err != nil {
			return c, fmt.Errorf("the condition on variable %q: %w", c.name, err)
		}
		c.fails = func(v Variable) string { return unless(v.Value.Equal(want), v, ", with another value") }
	default:
		return c, fault.Invalid.Errorf("the condition on variable %q tests nothing", c.name)
	}
	return c, nil
}

func unless(holds bool, v Variable, detail string) string {
	switch {
	case holds:
		return ""
	case !v.Exists():
		return "is absent"
	}
	return fmt.Sprintf("is at version %d%s", v.Version, detail)
}

func newWrite(message *pb.VariableWrite) (w write, err error) {
	w = write{name: message.GetName(), action: message.GetAction()}
	if err := wire.CheckName("variable", w.name); err != nil {
		return w, err
	}
	switch {
	case w.action < pb.VariableAction_VARIABLE_ACTION_ASSIGN || w.action > pb.VariableAction_VARIABLE_ACTION_DELETE:
		return w, fault.Invalid.Errorf("the write to variable %q has the unknown action %d", w.name, w.action)
	case w.deletes() != (message.Value == nil):
		return w, fault.Invalid.Errorf("the write to variable %q must have a value, unless it deletes, and then none", w.name)
	case w.deletes():
		return w, nil
	}
	if w.value, err = wire.TensorFromProto(message.Value); err != nil {
		return w, fmt.Errorf("the write to variable %q: %w", w.name, err)
	}
	switch dtype, size := w.value.DType(), len(w.value.Bytes()); {
	case size > wire.MaxValueBytes:
		return w, fault.Limit.Errorf("the value of variable %q has %d bytes, over the value limit of %d", w.name, size, wire.MaxValueBytes)
	case w.sums() && (dtype == tensor.Bool || dtype == tensor.String):
		return w, fault.Invalid.Errorf("cannot add or subtract %v in variable %q: it is not a number", dtype, w.name)
	}
	return w, nil
}

func (w write) deletes() bool   { return w.action == pb.VariableAction_VARIABLE_ACTION_DELETE }
func (w write) subtracts() bool { return w.action == pb.VariableAction_VARIABLE_ACTION_SUBTRACT }
func (w write) sums() bool      { return w.action == pb.VariableAction_VARIABLE_ACTION_ADD || w.subtracts() }

// Plan returns a change for each write, to the given version. It reads the variables through find.
func (u Update) Plan(find func(name string) Variable, version uint64) ([]Change, error) {
	for _, c := range u.conditions {
		if state := c.fails(find(c.name)); state != "" {
			return nil, fault.ConditionFailed.Errorf("a condition failed: variable %q %s", c.name, state)
		}
	}
	changes := make([]Change, len(u.writes))
	for i, w := range u.writes {
		changes[i] = Change{Before: find(w.name), After: Variable{Name: w.name}, Summed: w.sums()}
		if w.deletes() {
			continue
		}
		value, err := w.applyTo(changes[i].Before)
		if err != nil {
			return nil, err
		}
		changes[i].After = Variable{Name: w.name, Version: version, Value: value}
	}
	return changes, nil
}

func (w write) applyTo(v Variable) (tensor.Tensor, error) {
	switch {
	case v.Exists() && v.Value.DType() != w.value.DType():
		return v.Value, fault.Invalid.Errorf("variable %q holds %v, not %v; delete it to change its dtype", v.Name, v.Value.DType(), w.value.DType())
	case !w.sums():
		return w.value, nil
	case v.Exists() && !v.Value.Spec().Equal(w.value.Spec()):
		return v.Value, fault.Invalid.Errorf("variable %q is %v, and cannot be summed with %v", v.Name, v.Value.Spec(), w.value.Spec())
	}
	total := make([]byte, len(w.value.Bytes()))
	copy(total, v.Value.Bytes())
	if element, fits := accumulate(w.value.DType(), total, w.value.Bytes(), w.subtracts()); !fits {
		return v.Value, fault.Overflow.Errorf("element %d of variable %q would leave the range of %v", element, v.Name, w.value.DType())
	}
	return tensor.New(w.value.DType(), w.value.Shape(), total)
}
