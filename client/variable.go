package client

import (
	"context"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// Variable is a named tensor with a version. It is absent until its first write, which fixes its dtype.
// To read or write several at one instant, see [Client.ReadVariables] and [Client.UpdateVariables].
//
// A Variable is only a name on a Client, and is safe for concurrent use.
type Variable struct {
	client    *Client
	name      string
	lockToken uint64
}

// VariableInfo is a variable at one instant. An absent one has only its Name.
type VariableInfo struct {
	Name string
	// Version is that of the update that wrote it last. No version ever comes back.
	Version uint64
	Spec    tensor.Spec
	// Value is the zero Tensor in a listing if it takes more than 256 bytes.
	Value tensor.Tensor
	// Step is the step whose end deletes the variable, if any.
	Step string
	// Bytes is what the variable counts against [Limits].StateBytes.
	Bytes int64
}

// Exists reports whether the variable has a value.
func (v VariableInfo) Exists() bool { return v.Version != 0 }

func variableInfo(v *pb.Variable) VariableInfo {
	value, _ := wire.TensorFromProto(v.GetValue()) // a value that is left out gives the zero Tensor
	return VariableInfo{
		Name: v.GetName(), Version: v.GetVersion(), Spec: wire.SpecFromProto(v.GetSpec()), Value: value, Step: v.GetStep(), Bytes: v.GetBytes(),
	}
}

// Variable returns the variable of that name, without asking whether it exists.
func (c *Client) Variable(name string) *Variable { return &Variable{client: c, name: name} }

// Name returns the variable's name.
func (v *Variable) Name() string { return v.name }

// Under returns the same variable, with its writes made under a lock; see [VariableUpdate].LockToken.
func (v *Variable) Under(lock *Lock) *Variable {
	under := *v
	under.lockToken = lock.Token()
	return &under
}

// Read returns the variable, absent or not.
func (v *Variable) Read(ctx context.Context) (VariableInfo, error) {
	found, err := v.client.ReadVariables(ctx, v.name)
	if err != nil {
		return VariableInfo{}, err
	}
	return found[0], nil
}

// Assign gives the variable a value of its dtype and any shape, and returns the new version.
func (v *Variable) Assign(ctx context.Context, value tensor.Tensor) (version uint64, err error) {
	result, err := v.write(ctx, AssignTo(v.name, value))
	return result.Version, err
}

// AssignIfVersion is Assign if the variable has the version, which is 0 while it is absent. Otherwise it
// fails with [ErrConditionFailed].
func (v *Variable) AssignIfVersion(ctx context.Context, version uint64, value tensor.Tensor) (newVersion uint64, err error) {
	result, err := v.write(ctx, AssignTo(v.name, value), IfVersion(v.name, version))
	return result.Version, err
}

// Add adds to the variable as [AddTo] does, and returns the new value.
func (v *Variable) Add(ctx context.Context, delta tensor.Tensor) (tensor.Tensor, error) {
	return v.sum(ctx, AddTo(v.name, delta))
}

// Subtract subtracts from the variable as [SubtractFrom] does, and returns the new value.
func (v *Variable) Subtract(ctx context.Context, delta tensor.Tensor) (tensor.Tensor, error) {
	return v.sum(ctx, SubtractFrom(v.name, delta))
}

// Delete makes the variable absent, if it is not already.
func (v *Variable) Delete(ctx context.Context) error {
	_, err := v.write(ctx, DeleteVariable(v.name))
	return err
}

func (v *Variable) sum(ctx context.Context, write Write) (tensor.Tensor, error) {
	result, err := v.write(ctx, write)
	if err != nil {
		return tensor.Tensor{}, err
	}
	if len(result.Sums) != 1 {
		return tensor.Tensor{}, publicError(fault.Internal.Errorf("the answer has %d sums, not 1", len(result.Sums)))
	}
	return result.Sums[0], nil
}

func (v *Variable) write(ctx context.Context, write Write, conditions ...Condition) (VariableUpdateResult, error) {
	return v.client.UpdateVariables(ctx, VariableUpdate{If: conditions, Writes: []Write{write}, LockToken: v.lockToken})
}

// Wait returns the variable once its version is not the known one. With 0, that is once it exists.
func (v *Variable) Wait(ctx context.Context, known uint64) (VariableInfo, error) {
	response, err := invoke[pb.WatchVariableResponse](ctx, v.client, pb.VariableService_WatchVariable_FullMethodName,
		&pb.WatchVariableRequest{Name: v.name, KnownVersion: known})
	if err != nil {
		return VariableInfo{}, err
	}
	return variableInfo(response.GetVariable()), nil
}

// Watch yields the variable as it is, absent or not, and again whenever it has changed; changes made
// while the loop's body runs come as one. It ends with an error, such as that of the context.
func (v *Variable) Watch(ctx context.Context) iter.Seq2[VariableInfo, error] {
	return func(yield func(VariableInfo, error) bool) {
		info, err := v.Read(ctx)
		for yield(info, err) && err == nil {
			info, err = v.Wait(ctx, info.Version)
		}
	}
}

// ReadVariables returns a snapshot: the variable for each name, absent or not, all at one instant.
// No lock holds it up.
func (c *Client) ReadVariables(ctx context.Context, names ...string) ([]VariableInfo, error) {
	response, err := invoke[pb.GetVariablesResponse](ctx, c, pb.VariableService_GetVariables_FullMethodName, &pb.GetVariablesRequest{Names: names})
	if err != nil {
		return nil, err
	}
	if found := len(response.GetVariables()); found != len(names) {
		return nil, publicError(fault.Internal.Errorf("the answer has %d variables, not %d", found, len(names)))
	}
	return convertAll(response.GetVariables(), variableInfo), nil
}

// Variables yields the variables whose names start with prefix, in the order of their names.
func (c *Client) Variables(ctx context.Context, prefix string) iter.Seq2[VariableInfo, error] {
	return paged(variableInfo, func(token string) ([]*pb.Variable, string, error) {
		response, err := invoke[pb.ListVariablesResponse](ctx, c, pb.VariableService_ListVariables_FullMethodName,
			&pb.ListVariablesRequest{Prefix: prefix, PageToken: token})
		return response.GetVariables(), response.GetNextPageToken(), err
	})
}
