package fsm

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

// Table is all that the machinery knows of the operations and their objects.
type Table struct {
	// Gauges, if set, returns those of the whole state.
	Gauges func(*State) []Gauge

	methods map[string]Method
	loaders map[string]Loader
}

// Loader reads what an object of its kind has saved.
type Loader func(*record.Reader) Object

// NewTable adds the methods on limits to those given. Loaders are by kind.
func NewTable(methods []Method, loaders map[string]Loader) *Table {
	table := &Table{methods: map[string]Method{}, loaders: loaders}
	for _, m := range slices.Concat(methods, limitMethods) {
		table.methods[m.path] = m
	}
	return table
}

// Methods returns the gRPC paths of the methods.
func (t *Table) Methods() []string { return slices.Sorted(maps.Keys(t.methods)) }

// Kinds returns the names of the kinds of object.
func (t *Table) Kinds() []string { return slices.Sorted(maps.Keys(t.loaders)) }

// Method is a write or a read, under its gRPC path.
type Method struct {
	path    string
	level   uint32
	request protoreflect.MessageDescriptor
	write   func(t *Tx, request []byte) (Outcome, error)
	budget  pb.Budget
	read    func(s *State, request []byte) (proto.Message, error)
}

// declared returns the method that takes a request, as its proto declares it.
func declared(request proto.Message) Method {
	descriptor := request.ProtoReflect().Descriptor()
	for _, path := range wire.Operations() {
		if m := wire.Method(path); m.Input() == descriptor {
			return Method{path: path, level: wire.Level(m), request: descriptor, budget: wire.Operation(path).GetBudget()}
		}
	}
	panic(fmt.Sprintf("no method that takes a %s has the option (operation)", descriptor.Name()))
}

// Outcome is what a write came to: a reply, or a wait on an object.
type Outcome struct {
	reply      Reply
	waitOn     string
	timeout    time.Duration
	replyLimit consume.Limit
}

// Replied is for a reply that is not a plain response.
func Replied(reply Reply) Outcome { return Outcome{reply: reply} }

// Done answers the write with a message that nothing changes afterwards.
func Done(response proto.Message) Outcome { return Outcome{reply: Respond(response)} }

// Parked says that the object with the key now holds the write under Tx.Ticket. It may answer at
// once, as it advances. A timeout of zero is none.
func Parked(key string, timeout time.Duration) Outcome { return Outcome{waitOn: key, timeout: timeout} }

// NotYet is the error of a read that should be tried again when one of its topics changes.
type NotYet []Topic

// Error implements error.
func (NotYet) Error() string { return "nothing to answer yet" }

// ReadLater is the response of a read that would have to copy much. It is built once there is room to send it.
func ReadLater(size int64, build func() proto.Message) proto.Message {
	return unbuilt{reply: RespondLater(size, build)}
}

type unbuilt struct {
	proto.Message
	reply Reply
}

type message[T any] interface {
	*T
	proto.Message
}

// Write handles the method that takes its request, and may change the state. If run fails, it must have changed nothing.
func Write[T any, Request message[T]](run func(*Tx, Request) (Outcome, error)) Method {
	m := declared(Request(new(T)))
	m.write = func(t *Tx, encoded []byte) (Outcome, error) {
		request := Request(new(T))
		if err := decode(encoded, request, t.level()); err != nil {
			return Outcome{}, err
		}
		t.call.job = t.runningJobOf(request)
		if err := t.admitCaller(m.budget); err != nil {
			return Outcome{}, err
		}
		if m.budget == pb.Budget_BUDGET_STORES {
			if err := t.RoomFor(int64(len(encoded))); err != nil {
				return Outcome{}, err
			}
		}
		return run(t, request)
	}
	return m
}

// Read handles the method that takes its request, and changes nothing. The message that run returns must not change later.
func Read[T any, Request message[T]](run func(*State, Request) (proto.Message, error)) Method {
	m := declared(Request(new(T)))
	m.read = func(s *State, encoded []byte) (proto.Message, error) {
		request := Request(new(T))
		if err := decode(encoded, request, s.level()); err != nil {
			return nil, err
		}
		return run(s, request)
	}
	return m
}

// decode refuses unknown fields, since ignoring one would silently drop what a newer client asked for.
func decode(encoded []byte, request proto.Message, level uint32) error {
	descriptor := request.ProtoReflect().Descriptor()
	if err := checkRequest(descriptor, encoded, level); err != nil {
		return err
	}
	// A known number with another wire type decodes as an unknown field.
	if proto.Unmarshal(encoded, request) != nil || hasUnknown(request) {
		return fault.Invalid.Errorf("the request is not a well-formed %s with UTF-8 strings", descriptor.Name())
	}
	return nil
}

func checkRequest(request protoreflect.MessageDescriptor, encoded []byte, level uint32) error {
	if err := wire.CheckRequestSize(len(encoded)); err != nil {
		return err
	}
	switch need, err := wire.ScanAtLevel(request, encoded, level); {
	case err != nil || need.Level <= level:
		return err
	case need.Part == nil:
		return &NotCovered{need.Level, fault.Invalid.Errorf("the %s has a field that this cluster does not know", request.Name())}
	default:
		return notCovered(fault.Invalid, need.Part.FullName(), need.Level, level)
	}
}

// find refuses a method above the level with the code that an older release has for it.
func (t *Table) find(path string, write bool, level uint32) (Method, error) {
	m, found := t.methods[path]
	switch {
	case found && (m.write != nil) == write && m.level <= level:
		return m, nil
	case found && (m.write != nil) == write:
		return Method{}, notCovered(fault.Unimplemented, path, m.level, level)
	case write:
		return Method{}, &NotCovered{wire.UnknownLevel, fault.Unimplemented.Errorf("this cluster has no write method %.200q", path)}
	}
	return Method{}, &NotCovered{wire.UnknownLevel, fault.Unimplemented.Errorf("this cluster has no read method %.200q", path)}
}
