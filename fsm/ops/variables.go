package fsm

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/dataflow/variable"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

const variables kind[*variableObject] = "variable"

// maxListedValueBytes is the largest value that a listing includes.
const maxListedValueBytes = 256

var variableMethods = []method{
	write(pb.VariableService_UpdateVariables_FullMethodName, fetches, updateVariables),
	read(pb.VariableService_GetVariables_FullMethodName, getVariables),
	read(pb.VariableService_WatchVariable_FullMethodName, watchVariable),
	read(pb.VariableService_ListVariables_FullMethodName, listVariables),
}

// variableObject never changes, and has no waits or timers. A write replaces it in its slot.
type variableObject struct{ variable.Variable }

func loadVariable(r *record.Reader) object { return &variableObject{variable.Load(r)} }

func (v *variableObject) copy() object              { return v }
func (*variableObject) Deadline() time.Duration     { return ordered.Never }
func (*variableObject) advance(*tx)                 {}
func (*variableObject) restored(*tx)                {}
func (*variableObject) withdraw(*tx, uint64) string { return "" }

// findVariable returns a variable, absent or not.
func (s *state) findVariable(name string) variable.Variable {
	if held, ok := s.objects.Get(variables.key(name)); ok {
		return held.object.(*variableObject).Variable
	}
	return variable.Variable{Name: name}
}

func updateVariables(t *tx, request *pb.UpdateVariablesRequest) (outcome, error) {
	if faulthook.Planted(faulthook.IgnoresConditions) {
		request.Conditions = nil
	}
	update, err := variable.NewUpdate(request.Conditions, request.Writes)
	owner, ownerErr := t.stepOwner(request.Step)
	if err := cmp.Or(err, ownerErr); err != nil {
		return outcome{}, err
	}
	if err := t.checkLocks(request.LockToken, request.Writes); err != nil {
		return outcome{}, err
	}
	changes, err := update.Plan(t.findVariable, t.lastRevision+1)
	if err := cmp.Or(err, t.roomForChanges(changes)); err != nil {
		return outcome{}, err
	}
	var response pb.UpdateVariablesResponse
	if len(changes) > 0 {
		response.Version = t.nextRevision()
	}
	for _, change := range changes {
		t.storeVariable(change, owner)
		if change.Summed {
			response.Sums = append(response.Sums, wire.TensorToProto(change.After.Value))
		}
	}
	return done(&response), nil
}

// freeSumBytes lets counters count in a full cluster.
const freeSumBytes = 1 << 10

// roomForChanges looks at an update as a whole, so that no limit stops one halfway, and a full cluster
// still serves those that take no more room.
func (t *tx) roomForChanges(changes []variable.Change) error {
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
	if err := t.roomForObjects(objects); objects > 0 && err != nil {
		return err
	}
	if bytes > 0 {
		return t.roomFor(bytes)
	}
	return nil
}

func (t *tx) storeVariable(change variable.Change, owner string) {
	key := variables.key(change.After.Name)
	switch held, existed := t.objects.GetMut(key); {
	case existed && change.After.Exists():
		held.object = &variableObject{change.After}
	case existed:
		t.removeObject(key)
	case change.After.Exists():
		t.addObject(key, &slot{object: &variableObject{change.After}, owner: owner})
	}
	t.touch(key)
}

func (s *state) describeVariable(v variable.Variable) *pb.Variable {
	if !v.Exists() {
		return &pb.Variable{Name: v.Name}
	}
	return &pb.Variable{
		Name: v.Name, Version: v.Version, Spec: wire.SpecToProto(v.Value.Spec()), Value: wire.TensorToProto(v.Value),
		Step: s.ownerName(variables.key(v.Name)), Bytes: v.Size(),
	}
}

func getVariables(s *state, request *pb.GetVariablesRequest) (proto.Message, error) {
	if err := wire.CheckNameCount("names", len(request.Names)); err != nil {
		return nil, err
	}
	response := &pb.GetVariablesResponse{Variables: make([]*pb.Variable, len(request.Names))}
	for i, name := range request.Names {
		if err := wire.CheckName(string(variables), name); err != nil {
			return nil, err
		}
		response.Variables[i] = s.describeVariable(s.findVariable(name))
	}
	if size := proto.Size(response); size > wire.MaxReplyBytes {
		return nil, fault.Limit.Errorf("the variables take %d bytes, over the reply limit of %d; read fewer at a time", size, wire.MaxReplyBytes)
	}
	return response, nil
}

func watchVariable(s *state, request *pb.WatchVariableRequest) (proto.Message, error) {
	if err := wire.CheckName(string(variables), request.Name); err != nil {
		return nil, err
	}
	v := s.findVariable(request.Name)
	if v.Version == request.KnownVersion {
		return nil, notYet{Object: variables.key(request.Name)}
	}
	return &pb.WatchVariableResponse{Variable: s.describeVariable(v)}, nil
}

func listVariables(s *state, request *pb.ListVariablesRequest) (proto.Message, error) {
	all := described(variables.list(s, request.Prefix, request.PageToken), func(v *variableObject, _ uint64) *pb.Variable {
		listed := s.describeVariable(v.Variable)
		if len(v.Value.Bytes()) > maxListedValueBytes {
			listed.Value = nil
		}
		return listed
	})
	items, next, err := pageOf(request.PageSize, all, (*pb.Variable).GetName)
	return &pb.ListVariablesResponse{Variables: items, NextPageToken: next}, err
}
