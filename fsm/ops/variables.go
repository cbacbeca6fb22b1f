package ops

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/variable"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const variables fsm.Kind[*variableObject] = "variable"

// maxListedValueBytes is the largest value that a listing includes.
const maxListedValueBytes = 256

var variableMethods = []fsm.Method{
	fsm.Write(updateVariables),
	fsm.Read(getVariables),
	fsm.Read(watchVariable),
	fsm.Read(listVariables),
}

// variableObject never changes, and has no waits or timers. A write replaces it in its slot.
type variableObject struct{ variable.Variable }

func loadVariable(r *record.Reader) fsm.Object { return &variableObject{variable.Load(r)} }

func (v *variableObject) Clone() fsm.Object           { return v }
func (*variableObject) Deadline() time.Duration       { return ordered.Never }
func (*variableObject) Proceed(*fsm.Tx)               {}
func (*variableObject) AfterRestore(*fsm.Tx)          {}
func (*variableObject) Forget(*fsm.Tx, uint64) string { return "" }

// findVariable returns a variable, absent or not.
func findVariable(s *fsm.State, name string) variable.Variable {
	if v, exists := variables.Find(s, name); exists {
		return v.Variable
	}
	return variable.Variable{Name: name}
}

func updateVariables(t *fsm.Tx, request *pb.UpdateVariablesRequest) (fsm.Outcome, error) {
	if faulthook.Planted(faulthook.IgnoresConditions) {
		request.Conditions = nil
	}
	update, err := variable.NewUpdate(request.Conditions, request.Writes)
	owner, ownerErr := stepOwner(t, request.Step)
	if err := cmp.Or(err, ownerErr); err != nil {
		return fsm.Outcome{}, err
	}
	if err := checkLocks(t.State, request.LockToken, request.Writes); err != nil {
		return fsm.Outcome{}, err
	}
	changes, err := update.Plan(func(name string) variable.Variable { return findVariable(t.State, name) }, t.Revision()+1)
	if err := cmp.Or(err, roomForChanges(t, changes)); err != nil {
		return fsm.Outcome{}, err
	}
	var response pb.UpdateVariablesResponse
	if len(changes) > 0 {
		response.Version = t.NextRevision()
	}
	for _, change := range changes {
		storeVariable(t, change, owner)
		if change.Summed {
			response.Sums = append(response.Sums, wire.TensorToProto(change.After.Value))
		}
	}
	return fsm.Done(&response), nil
}

// freeSumBytes lets counters count in a full cluster.
const freeSumBytes = 1 << 10

// roomForChanges looks at an update as a whole, so that no limit stops one halfway, and a full cluster
// still serves those that take no more room.
func roomForChanges(t *fsm.Tx, changes []variable.Change) error {
	var objects, bytes int64
	for _, change := range changes {
		bytes += change.After.Size() - change.Before.Size()
		if change.Summed && change.After.Size() > freeSumBytes {
			bytes += change.After.Size() // the reply keeps it, after the next sum too
		}
		if change.After.Exists() {
			objects++
		}
		if change.Before.Exists() {
			objects--
		}
	}
	if err := t.RoomForObjects(objects); objects > 0 && err != nil {
		return err
	}
	if bytes > 0 {
		return t.RoomFor(bytes)
	}
	return nil
}

func storeVariable(t *fsm.Tx, change variable.Change, owner string) {
	if name := change.After.Name; change.After.Exists() {
		variables.Put(t, name, &variableObject{change.After}, owner)
	} else {
		_ = variables.Remove(t, name) // one that is absent stays so
	}
}

func describeVariable(s *fsm.State, v variable.Variable) *pb.Variable {
	if !v.Exists() {
		return &pb.Variable{Name: v.Name}
	}
	return &pb.Variable{
		Name: v.Name, Version: v.Version, Spec: wire.SpecToProto(v.Value.Spec()), Value: wire.TensorToProto(v.Value),
		Step: variables.Owner(s, v.Name), Bytes: v.Size(),
	}
}

func getVariables(s *fsm.State, request *pb.GetVariablesRequest) (proto.Message, error) {
	if err := wire.CheckNameCount("names", len(request.Names)); err != nil {
		return nil, err
	}
	response := &pb.GetVariablesResponse{Variables: make([]*pb.Variable, len(request.Names))}
	for i, name := range request.Names {
		if err := wire.CheckName(string(variables), name); err != nil {
			return nil, err
		}
		response.Variables[i] = describeVariable(s, findVariable(s, name))
	}
	if size := proto.Size(response); size > wire.MaxReplyBytes {
		return nil, fault.Limit.Errorf("the variables take %d bytes, over the reply limit of %d; read fewer at a time", size, wire.MaxReplyBytes)
	}
	return response, nil
}

func watchVariable(s *fsm.State, request *pb.WatchVariableRequest) (proto.Message, error) {
	if err := wire.CheckName(string(variables), request.Name); err != nil {
		return nil, err
	}
	v := findVariable(s, request.Name)
	if v.Version == request.KnownVersion {
		return nil, fsm.NotYet{{Object: variables.Key(request.Name)}}
	}
	return &pb.WatchVariableResponse{Variable: describeVariable(s, v)}, nil
}

func listVariables(s *fsm.State, request *pb.ListVariablesRequest) (proto.Message, error) {
	all := described(variables.List(s, request.Prefix, request.PageToken), func(v *variableObject, _ uint64) *pb.Variable {
		listed := describeVariable(s, v.Variable)
		if len(v.Value.Bytes()) > maxListedValueBytes {
			listed.Value = nil
		}
		return listed
	})
	items, next, err := pageOf(request.PageSize, all, (*pb.Variable).GetName)
	return &pb.ListVariablesResponse{Variables: items, NextPageToken: next}, err
}
