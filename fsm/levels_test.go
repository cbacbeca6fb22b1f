package fsm

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"iter"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// releasedProtos returns the protos of the last release.
func releasedProtos(t testing.TB) *protoregistry.Files {
	t.Helper()
	var all descriptorpb.FileDescriptorSet
	seen := map[string]bool{}
	for _, module := range []string{"api", "internal-proto"} {
		var set descriptorpb.FileDescriptorSet
		zipped := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("../testdata/api/" + module + ".binpb.gz")))))
		must(0, proto.Unmarshal(must(io.ReadAll(zipped)), &set))
		for _, file := range set.File {
			if !seen[file.GetName()] {
				all.File, seen[file.GetName()] = append(all.File, file), true
			}
		}
	}
	return must(protodesc.NewFiles(&all))
}

func releasedLevel(t testing.TB) uint32 {
	level := uint32(1)
	for _, part := range replicatedParts(releasedProtos(t)) {
		level = max(level, wire.Level(part))
	}
	return level
}

func each[T any](list interface {
	Len() int
	Get(int) T
},
) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := 0; i < list.Len() && yield(list.Get(i)); i++ { //nolint:revive // the condition does the work
		}
	}
}

// replicatedParts returns the methods, fields and enum values that can reach the log or the state.
func replicatedParts(files *protoregistry.Files) map[protoreflect.FullName]protoreflect.Descriptor {
	parts := map[protoreflect.FullName]protoreflect.Descriptor{}
	var addMessage func(protoreflect.MessageDescriptor)
	addMessage = func(message protoreflect.MessageDescriptor) {
		for field := range each(message.Fields()) {
			if parts[field.FullName()] != nil {
				continue
			}
			if parts[field.FullName()] = field; field.Message() != nil {
				addMessage(field.Message())
			} else if field.Enum() != nil {
				for value := range each(field.Enum().Values()) {
					parts[value.FullName()] = value
				}
			}
		}
	}
	for path := range operations.methods {
		if found, err := files.FindDescriptorByName(wire.Method(path).FullName()); err == nil {
			method := found.(protoreflect.MethodDescriptor)
			parts[method.FullName()] = method
			addMessage(method.Input())
			addMessage(method.Output())
		}
	}
	files.RangeFilesByPackage("dfnode.state.v1", func(file protoreflect.FileDescriptor) bool {
		for message := range each(file.Messages()) {
			addMessage(message)
		}
		return true
	})
	return parts
}

// releasedAs finds a part by its number, since a stored one may be renamed. Known says that its parent was released.
func releasedAs(released *protoregistry.Files, part protoreflect.Descriptor) (was protoreflect.Descriptor, known bool) {
	if _, is := part.(protoreflect.MethodDescriptor); is {
		was, _ = released.FindDescriptorByName(part.FullName())
		return was, true
	}
	switch parent, _ := released.FindDescriptorByName(part.Parent().FullName()); parent := parent.(type) {
	case protoreflect.MessageDescriptor:
		return parent.Fields().ByNumber(part.(protoreflect.FieldDescriptor).Number()), true
	case protoreflect.EnumDescriptor:
		return parent.Values().ByNumber(part.(protoreflect.EnumValueDescriptor).Number()), true
	}
	return nil, false
}

func TestWhatIsNewNamesItsLevel(t *testing.T) {
	released, next := releasedProtos(t), releasedLevel(t)+1
	parts := replicatedParts(protoregistry.GlobalFiles)
	if parts["dfnode.v1.TakeRequest.count"] == nil || parts["dfnode.state.v1.Entry.term"] == nil {
		t.Fatal("the walk misses fields")
	}
	for name, part := range parts {
		was, parentReleased := releasedAs(released, part)
		switch level := wire.Level(part); {
		case level > LatestLevel:
			t.Errorf("%s has level %d, and latestLevel is %d", name, level, LatestLevel)
		case was != nil && level != wire.Level(was):
			t.Errorf("%s was released at level %d, and now says %d", name, wire.Level(was), level)
		case was == nil && parentReleased && level != next:
			t.Errorf("%s is new, and must name level %d; see api/dfnode/v1/options.proto", name, next)
		}
	}
}

func withUnknownField[M proto.Message](message M) M {
	message.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	return message
}

func uncoveredWrites() map[string]*pb.Call {
	return map[string]*pb.Call{
		"method":         {Number: 1, Method: "/dfnode.v1.BarrierService/Shuffle"},
		"read":           newCall(1, &pb.GetBarrierRequest{Name: "q"}),
		"field":          newCall(1, withUnknownField(queueOf("q"))),
		"field in depth": newCall(1, &pb.CreateBarrierRequest{Name: "q", Options: withUnknownField(&pb.BarrierOptions{})}),
	}
}

func TestWhatAReplicaCannotApplyStopsIt(t *testing.T) {
	entries := map[string]*statepb.Entry{
		"entry":      withUnknownField(&statepb.Entry{}),
		"control":    {Control: withUnknownField(&statepb.Control{})},
		"ruling":     {Rulings: []*statepb.Ruling{withUnknownField(&statepb.Ruling{})}},
		"submission": {Submissions: []*statepb.Submission{withUnknownField(&statepb.Submission{})}},
	}
	for name, call := range uncoveredWrites() {
		if newRig(t).CheckWrite(call) == nil {
			t.Errorf("%s: the leader would log it", name)
		}
		entries[name] = &statepb.Entry{Submissions: []*statepb.Submission{{Caller: 1, Writes: []*pb.Call{call}}}}
	}
	for name, entry := range entries {
		r := newRig(t)
		r.register()
		if _, err := r.Apply(2, rigTerm, must(Encode(LatestLevel, entry))); !errors.Is(err, errNotUnderstood) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAtLevelOneAnUncoveredWriteFailsAsItDidThen(t *testing.T) {
	for name, call := range uncoveredWrites() {
		r, want := newRigAt(t, 1), fault.Unimplemented
		if strings.HasPrefix(name, "field") {
			want = fault.Invalid
		}
		r.submit(&statepb.Submission{Caller: r.register(), Writes: []*pb.Call{call}})
		r.fails(callID{1, 1}, want, "this cluster")
	}
}

func TestRewordingAReplyChangesNeitherHashNorSize(t *testing.T) {
	stateAfter := func(reply Reply) (string, int64) {
		r := newRig(t)
		id := r.register()
		c, _ := r.state.callers.GetMut(id)
		(&Tx{State: r.state, result: &Result{}}).reply(id, c, 1, reply)
		return r.Freeze().Hash(), r.Size()
	}
	for _, worded := range []func(string) Reply{
		func(text string) Reply { return Failure(fault.Closed.Errorf("%s", text)) },
		func(text string) Reply { return Respond(&pb.JoinJobResponse{Status: &pb.TaskStatus{Reason: text}}) },
	} {
		hash, size := stateAfter(worded("it left"))
		if reworded, resized := stateAfter(worded("it has left the job")); reworded != hash || resized != size {
			t.Errorf("%v: the state depends on the wording", worded("").Encode(1))
		}
	}
}
