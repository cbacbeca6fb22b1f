package client

import (
	"context"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// VariableUpdate is a set of writes to variables, made at one instant or not at all.
type VariableUpdate struct {
	// If holds what must be true beforehand, or the update fails with [ErrConditionFailed].
	If []Condition
	// Writes may not name a variable twice.
	Writes []Write
	// LockToken is that of a [Lock], which must still be held, or the update fails with [ErrLeaseLost].
	// A write to a locked name fails with [ErrLocked], unless this lock holds it exclusively.
	LockToken uint64
	// Step names a step whose end deletes the variables that this update creates.
	Step string
}

// VariableUpdateResult is what a [VariableUpdate] wrote.
type VariableUpdateResult struct {
	// Version is now that of every variable written. It is zero if there were no writes.
	Version uint64
	// Sums holds the new value for each [AddTo] and [SubtractFrom], in their order.
	Sums []tensor.Tensor
}

// Condition is something that must be true of a variable before a [VariableUpdate].
type Condition struct{ message *pb.VariableCondition }

// IfVersion demands that a variable has a version, which is 0 while it is absent.
func IfVersion(name string, version uint64) Condition {
	return Condition{&pb.VariableCondition{Name: name, Test: &pb.VariableCondition_Version{Version: version}}}
}

// IfValue demands that a variable has the dtype, shape and bits of a value.
func IfValue(name string, value tensor.Tensor) Condition {
	return Condition{&pb.VariableCondition{Name: name, Test: &pb.VariableCondition_Value{Value: wire.TensorToProto(value)}}}
}

// IfExists demands that a variable is not absent.
func IfExists(name string) Condition {
	return Condition{&pb.VariableCondition{Name: name, Test: &pb.VariableCondition_Exists{Exists: true}}}
}

// Write changes one variable in a [VariableUpdate].
type Write struct{ message *pb.VariableWrite }

// AssignTo gives a variable a value of its dtype and any shape.
func AssignTo(name string, value tensor.Tensor) Write {
	return writeOf(name, pb.VariableAction_VARIABLE_ACTION_ASSIGN, value)
}

// AddTo adds numbers of a variable's dtype and shape to it. An absent variable counts as zeros. An
// integer that would leave its range fails the update with [ErrOverflow].
func AddTo(name string, delta tensor.Tensor) Write {
	return writeOf(name, pb.VariableAction_VARIABLE_ACTION_ADD, delta)
}

// SubtractFrom is [AddTo] in reverse. An unsigned variable therefore never goes below zero.
func SubtractFrom(name string, delta tensor.Tensor) Write {
	return writeOf(name, pb.VariableAction_VARIABLE_ACTION_SUBTRACT, delta)
}

// DeleteVariable makes a variable absent, if it is not already.
func DeleteVariable(name string) Write {
	return Write{&pb.VariableWrite{Name: name, Action: pb.VariableAction_VARIABLE_ACTION_DELETE}}
}

func writeOf(name string, action pb.VariableAction, value tensor.Tensor) Write {
	return Write{&pb.VariableWrite{Name: name, Action: action, Value: wire.TensorToProto(value)}}
}

// UpdateVariables makes all the writes of an update, or none. It never waits.
func (c *Client) UpdateVariables(ctx context.Context, update VariableUpdate) (VariableUpdateResult, error) {
	response, err := invoke[pb.UpdateVariablesResponse](ctx, c, pb.VariableService_UpdateVariables_FullMethodName, &pb.UpdateVariablesRequest{
		Conditions: convertAll(update.If, func(c Condition) *pb.VariableCondition { return c.message }),
		Writes:     convertAll(update.Writes, func(w Write) *pb.VariableWrite { return w.message }),
		LockToken:  update.LockToken, Step: update.Step,
	})
	if err != nil {
		return VariableUpdateResult{}, err
	}
	result := VariableUpdateResult{Version: response.GetVersion()}
	for _, message := range response.GetSums() {
		sum, err := wire.TensorFromProto(message)
		if err != nil {
			return VariableUpdateResult{}, publicError(err)
		}
		result.Sums = append(result.Sums, sum)
	}
	return result, nil
}
