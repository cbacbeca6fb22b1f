package access

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func principal(t testing.TB, roles ...string) *Principal {
	t.Helper()
	p, err := New("team", roles)
	if err != nil {
		t.Fatal(err)
	}
	p.Source = netip.MustParseAddr("127.0.0.1")
	return p
}

// encode joins messages, which is how a field comes to be sent twice.
func encode(t testing.TB, messages ...proto.Message) (encoded []byte) {
	t.Helper()
	for _, message := range messages {
		var err error
		if encoded, err = (proto.MarshalOptions{}).MarshalAppend(encoded, message); err != nil {
			t.Fatal(err)
		}
	}
	return encoded
}

// objectFields returns the paths of a request's fields that, to go by what they are called, name an object.
func objectFields(message protoreflect.MessageDescriptor, above string) (paths []string) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		path := above + field.TextName()
		if field.Message() != nil && strings.Count(path, ".") < 3 {
			paths = append(paths, objectFields(field.Message(), path+".")...)
		} else if path == "name" || slices.Contains([]string{"names", "job", "step", "function"}, field.TextName()) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestRulesFitTheirRequests(t *testing.T) {
	for _, method := range wire.Operations() {
		r := wire.Operation(method)
		c, err := compile(method)
		if err != nil {
			t.Errorf("%s: %v", method, err)
			continue
		}
		named := strings.FieldsFunc(r.GetRead()+" "+r.GetWrite(), func(r rune) bool { return strings.ContainsRune(" |?", r) })
		for _, path := range objectFields(c.request.Descriptor(), "") {
			if !r.GetAdmin() && !slices.Contains(named, path) {
				t.Errorf("the rule of %s leaves out the field %s", method, path)
			}
		}
		// A wait for a graph is logged, but changes nothing that others see.
		if !wire.IsRead(method) && r.GetWrite() == "" && !r.GetAdmin() && method != pb.GraphService_WaitGraph_FullMethodName {
			t.Errorf("%s is a write that readers may call", method)
		}
	}
}

func TestPermit(t *testing.T) {
	const insert, arrive = pb.BarrierService_Insert_FullMethodName, pb.SyncService_Arrive_FullMethodName
	const beat, join = pb.LivenessService_Heartbeat_FullMethodName, pb.JobService_JoinJob_FullMethodName
	at := func(job, name string) proto.Message {
		return &pb.ArriveRequest{Point: &pb.SyncPointID{Job: job, Name: name}}
	}
	gossiping := func(address string) proto.Message {
		return &pb.JoinJobRequest{Task: &pb.TaskID{Job: "own/j"}, TaskSpec: &pb.TaskSpec{GossipAddress: address}}
	}
	p := principal(t, RoleWrite+"own/", RoleRead+"seen/")
	for what, c := range map[string]struct {
		method  string
		request []byte
		want    error
	}{
		"a write of its own":        {insert, encode(t, &pb.InsertRequest{Name: "own/b"}), nil},
		"a write of what it sees":   {insert, encode(t, &pb.InsertRequest{Name: "seen/b"}), denied},
		"a read of what it sees":    {pb.JobService_GetJob_FullMethodName, encode(t, &pb.GetJobRequest{Job: "seen/j"}), nil},
		"a read of another's":       {pb.JobService_GetJob_FullMethodName, encode(t, &pb.GetJobRequest{Job: "own"}), denied},
		"a name sent twice":         {insert, encode(t, &pb.InsertRequest{Name: "own/b"}, &pb.InsertRequest{Name: "b"}), denied},
		"a job's sync point":        {arrive, encode(t, at("own/j", "step")), nil},
		"another job's sync point":  {arrive, encode(t, at("j", "own/step")), denied},
		"a sync point of no job":    {arrive, encode(t, at("", "step")), denied},
		"a job merged in later":     {arrive, encode(t, at("", "own/step"), at("j", "")), denied},
		"one foreign task of two":   {beat, encode(t, &pb.HeartbeatRequest{Tasks: []*pb.TaskID{{Job: "own/j"}, {Job: "seen/j"}}}), denied},
		"gossip at its own address": {join, encode(t, gossiping("127.0.0.1:9")), nil},
		"gossip at another":         {join, encode(t, gossiping("127.0.0.2:9")), denied},
		"gossip at a host name":     {join, encode(t, gossiping("localhost:9")), denied},
		"an admin's method":         {pb.LimitService_SetLimits_FullMethodName, nil, denied},
		"a method with no rule":     {"/dfnode.v1.NewService/Do", nil, denied},
		"a request cut short":       {insert, encode(t, &pb.InsertRequest{Name: "own/b"})[:4], fault.Invalid.Errorf("")},
	} {
		if _, err := p.Permit(c.method, c.request); (err == nil) != (c.want == nil) || err != nil && !fault.From(c.want).Has(err) {
			t.Errorf("%s gave %v", what, err)
		}
	}
}

var denied = fault.Denied.Errorf("")

func TestOwnersDifferByRightsAlone(t *testing.T) {
	owner := principal(t, RoleWrite+"a/", RoleRead+"b/").Owner()
	if same := principal(t, RoleRead+"b/", RoleRead+"a/x", "Some Company", RoleWrite+"a/").Owner(); same != owner {
		t.Errorf("equal rights are the owners %q and %q", owner, same)
	}
	if other := principal(t, RoleRead+"a/", RoleRead+"b/").Owner(); other == owner {
		t.Errorf("different rights share the owner %q", owner)
	}
	for _, roles := range [][]string{nil, {"Some Company"}, {"dfnode:node"}, {RoleAdmin, "dfnode:root"}} {
		if _, err := New("team", roles); err == nil {
			t.Errorf("the roles %q were accepted", roles)
		}
	}
}

// Whatever the bytes, what the state machine decodes from a permitted request is within the roles.
func FuzzPermit(f *testing.F) {
	f.Add(encode(f, &pb.ArriveRequest{Point: &pb.SyncPointID{Job: "own/j", Name: "x"}, Id: "a"}))
	f.Add(append(encode(f, &pb.ArriveRequest{Point: &pb.SyncPointID{Job: "own/j", Name: "x"}}), 0x0a, 2, 0x12, 0)) // and then an empty job
	f.Add(encode(f, &pb.ListBarriersRequest{Prefix: "o", PageToken: "other"}))
	p := principal(f, RoleWrite+"own/")
	f.Fuzz(func(t *testing.T, request []byte) {
		var arrive pb.ArriveRequest
		if permit, err := p.Permit(pb.SyncService_Arrive_FullMethodName, request); err == nil && proto.Unmarshal(permit.Request, &arrive) == nil {
			if point := arrive.Point; !p.MayWrite(point.GetJob()) && (point.GetJob() != "" || !p.MayWrite(point.GetName())) {
				t.Errorf("an arrival at %v was let through", point)
			}
		}
		var list pb.ListBarriersRequest
		if permit, err := p.Permit(pb.BarrierService_ListBarriers_FullMethodName, request); err == nil && proto.Unmarshal(permit.Request, &list) == nil {
			if !p.MayRead(list.Prefix) && list.Prefix != noName {
				t.Errorf("a listing of %q was let through", list.Prefix)
			}
		}
	})
}

func BenchmarkPermit(b *testing.B) {
	request := encode(b, &pb.InsertRequest{Name: "own/b", Keys: []string{"k"}, Values: &pb.TensorBatch{Data: make([]byte, 1<<20)}})
	for name, p := range map[string]*Principal{"off": nil, "admin": principal(b, RoleAdmin), "writer": principal(b, RoleWrite+"own/")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := p.Permit(pb.BarrierService_Insert_FullMethodName, request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
