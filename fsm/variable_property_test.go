package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

var variableNames = []string{"a", "b", "c", "d"}

func randomVariableWrite(s *script) proto.Message {
	switch roll := s.IntN(100); {
	case roll < 40:
		request := randomUpdate(s)
		if s.chance(50) {
			_, request.LockToken = randomLock(s)
		}
		return request
	case roll < 70:
		request := &pb.AcquireLockRequest{Lease: s.seconds(95, 6), Timeout: s.seconds(20, 3), NoWait: s.chance(15), Holder: pick(s, "", "me")}
		for range s.IntN(3) + 1 {
			request.Names = append(request.Names, pick(s, variableNames...))
		}
		if s.chance(60) {
			request.Writes = &pb.LockWrites{Names: request.Names[:s.IntN(len(request.Names)+1)]}
		}
		return request
	case roll < 78:
		name, token := randomLock(s)
		return &pb.ExtendLockRequest{Name: name, Token: token, Duration: s.seconds(95, 6)}
	case roll < 98:
		name, token := randomLock(s)
		return &pb.ReleaseLockRequest{Name: name, Token: token}
	}
	return &pb.SetLimitsRequest{Limits: &pb.Limits{MaxWaits: pick[int64](s, 2, 100), MaxObjects: pick[int64](s, 3, 100)}}
}

// randomLock returns a lock that is held, or else one that is not.
func randomLock(s *script) (name string, token uint64) {
	var listed pb.ListLocksResponse
	must(0, s.reference.query(&pb.ListLocksRequest{Prefix: pick(s, variableNames...)}, &listed))
	if len(listed.Locks) == 0 || len(listed.Locks[0].Holders) == 0 {
		return "a", s.reference.state.lastRevision
	}
	return listed.Locks[0].Name, pick(s, listed.Locks[0].Holders...).Token
}

func int8Of(n int) *pb.Tensor { return wire.TensorToProto(tensor.Scalar(int8(n))) }

func randomUpdate(s *script) *pb.UpdateVariablesRequest {
	request := &pb.UpdateVariablesRequest{}
	for range s.IntN(3) {
		w := &pb.VariableWrite{Name: pick(s, variableNames...), Action: pb.VariableAction(1 + s.IntN(4))}
		if w.Action != pb.VariableAction_VARIABLE_ACTION_DELETE {
			w.Value = int8Of(pick(s, -100, -1, 0, 1, 100))
		}
		request.Writes = append(request.Writes, w)
	}
	for range s.IntN(4) / 2 {
		c := &pb.VariableCondition{Name: pick(s, variableNames...)}
		switch s.IntN(3) {
		case 0:
			c.Test = &pb.VariableCondition_Version{Version: s.reference.versionOf(pick(s, c.Name, "a"))}
		case 1:
			c.Test = &pb.VariableCondition_Value{Value: int8Of(pick(s, 0, 1))}
		default:
			c.Test = &pb.VariableCondition_Exists{Exists: s.chance(70)}
		}
		request.Conditions = append(request.Conditions, c)
	}
	return request
}

func randomListWrite(s *script) proto.Message {
	name := pick(s, "a", "a", "b")
	if _, _, err := listKind.Get(s.reference.state, name); err != nil || s.chance(2) {
		return &pb.ReserveListRequest{Name: name, Element: &pb.TensorSpec{Dtype: pb.DType_D_TYPE_STRING}, Capacity: int64(s.IntN(5))}
	}
	switch roll := s.IntN(100); {
	case roll < 40:
		request := &pb.PushListRequest{Name: name}
		for range s.IntN(4) {
			request.Values = append(request.Values, wire.TensorToProto(tensor.Scalar(fmt.Sprint(s.IntN(1000)))))
		}
		if s.chance(5) {
			request.Values = append(request.Values, int8Of(1))
		}
		return request
	case roll < 97:
		return &pb.PopListRequest{Name: name, Wait: s.chance(60), Timeout: s.seconds(20, 3)}
	}
	return &pb.DeleteListRequest{Name: name}
}

type modelVariable struct {
	value   int
	version uint64
}

// modelUpdate returns the variables after an update of a version, or the kind of its failure.
func modelUpdate(before map[string]modelVariable, request *pb.UpdateVariablesRequest, version uint64) (map[string]modelVariable, fault.Kind) {
	if len(request.Writes) == 2 && request.Writes[0].Name == request.Writes[1].Name {
		return before, fault.Invalid
	}
	for _, c := range request.Conditions {
		v, exists := before[c.Name]
		holds := v.version == c.GetVersion()
		if _, testsExistence := c.Test.(*pb.VariableCondition_Exists); testsExistence {
			holds = exists == c.GetExists()
		} else if c.GetValue() != nil {
			holds = exists && v.value == int(int8(c.GetValue().Data[0]))
		}
		if !holds {
			return before, fault.ConditionFailed
		}
	}
	after := maps.Clone(before)
	for _, w := range request.Writes {
		if w.Value == nil {
			delete(after, w.Name)
			continue
		}
		old, operand := before[w.Name].value, int(int8(w.Value.Data[0]))
		value := []int{operand, old + operand, old - operand}[w.Action-1]
		if value != int(int8(value)) {
			return before, fault.Overflow
		}
		after[w.Name] = modelVariable{value, version}
	}
	return after, fault.Kind{}
}

func TestVariablesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(10) {
		r := newRig(t)
		s, caller := &script{Rand: rand.New(rand.NewPCG(seed, 0)), reference: r}, r.register()
		model, lastVersion := map[string]modelVariable{}, uint64(0)
		for step := range 300 {
			request, response := randomUpdate(s), &pb.UpdateVariablesResponse{}
			err := r.outcome(r.start(caller, request), response)
			var failure fault.Kind
			if model, failure = modelUpdate(model, request, response.Version); failure == (fault.Kind{}) && err != nil || failure != (fault.Kind{}) && !failure.Has(err) {
				t.Fatalf("seed %d, step %d: %v got %v, want %v", seed, step, request, err, failure)
			}
			if err == nil && len(request.Writes) > 0 && response.Version <= lastVersion {
				t.Fatalf("seed %d, step %d: version %d follows %d", seed, step, response.Version, lastVersion)
			}
			lastVersion = max(lastVersion, response.Version)
			if got := r.int8Variables(variableNames...); !maps.Equal(got, model) {
				t.Fatalf("seed %d, step %d: %v left %v, want %v", seed, step, request, got, model)
			}
		}
	}
}

func (r *rig) int8Variables(names ...string) map[string]modelVariable {
	var response pb.GetVariablesResponse
	must(0, r.query(&pb.GetVariablesRequest{Names: names}, &response))
	found := map[string]modelVariable{}
	for _, v := range response.Variables {
		if v.Value != nil {
			found[v.Name] = modelVariable{int(int8(v.Value.Data[0])), v.Version}
		}
	}
	return found
}

func (r *rig) versionOf(name string) uint64 {
	var response pb.GetVariablesResponse
	_ = r.query(&pb.GetVariablesRequest{Names: []string{name}}, &response) // a bad name has no version
	for _, v := range response.Variables {
		return v.Version
	}
	return 0
}
