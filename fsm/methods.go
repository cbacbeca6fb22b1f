package fsm

import (
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
)

// methods and loaders are all that the rest of the package knows of the services and their objects.
var (
	methods = index(slices.Concat(
		barrierMethods, jobMethods, syncMethods, storeMethods, limitMethods, variableMethods, lockMethods, listMethods, graphMethods,
	))
	loaders = map[string]func(*record.Reader) object{
		string(barriers):   loadBarrier,
		string(jobs):       loadJob,
		string(syncPoints): loadSyncPoint,
		string(variables):  loadVariable,
		string(lockTables): loadLocks,
		string(lists):      loadList,

		string(graphs):         loadGraph,
		string(functions):      loadFunction,
		string(stepRendezvous): loadRendezvous,
	}
)

// Methods returns the gRPC paths of the methods that the state machine serves.
func Methods() []string { return slices.Sorted(maps.Keys(methods)) }

// method is a write or a read, under its gRPC path.
type method struct {
	path    string
	level   uint32
	request protoreflect.MessageDescriptor
	write   func(t *tx, request []byte) (outcome, error)
	budget  budget
	read    func(s *state, request []byte) (proto.Message, error)
}

// budget says which limit is checked before a write runs.
type budget int

const (
	// free writes run in a full cluster too, and those that run always even past max_callers.
	free budget = iota
	always
	// stores keep about as many bytes as the request has.
	stores
	// inserts ask for room themselves.
	inserts
	// fetches have large replies.
	fetches
)

// outcome is what a write came to: a reply, or a wait on an object.
type outcome struct {
	reply      Reply
	waitOn     string
	timeout    time.Duration
	replyLimit consume.Limit
}

func done(response proto.Message) outcome { return outcome{reply: respond(response)} }

// parked says that the object with the key now holds the write under t.ticket(). It may answer at
// once, as it advances. A timeout of zero is none.
func parked(key string, timeout time.Duration) outcome { return outcome{waitOn: key, timeout: timeout} }

// notYet is the error of a read that should be tried again when its topic changes.
type notYet Topic

func (notYet) Error() string { return "nothing to answer yet" }

// unbuilt is the response of a read that would have to copy much. It is built once there is room to send it.
type unbuilt struct {
	proto.Message
	reply Reply
}

type message[T any] interface {
	*T
	proto.Message
}

// write declares a method that may change the state. If run fails, it must have changed nothing.
func write[T any, Request message[T]](path string, b budget, run func(*tx, Request) (outcome, error)) method {
	return method{path: path, budget: b, write: func(t *tx, encoded []byte) (outcome, error) {
		request := Request(new(T))
		if err := decode(encoded, request, t.level()); err != nil {
			return outcome{}, err
		}
		t.call.job = t.runningJobOf(request)
		if err := t.admitCaller(b); err != nil {
			return outcome{}, err
		}
		if b == stores {
			if err := t.roomFor(int64(len(encoded))); err != nil {
				return outcome{}, err
			}
		}
		return run(t, request)
	}}
}

// read declares a method that changes nothing. The message that run returns must not change later.
func read[T any, Request message[T]](path string, run func(*state, Request) (proto.Message, error)) method {
	return method{path: path, read: func(s *state, encoded []byte) (proto.Message, error) {
		request := Request(new(T))
		if err := decode(encoded, request, s.level()); err != nil {
			return nil, err
		}
		return run(s, request)
	}}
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

// findMethod refuses a method above the level with the code that an older release has for it.
func findMethod(path string, write bool, level uint32) (method, error) {
	m, found := methods[path]
	switch {
	case found && (m.write != nil) == write && m.level <= level:
		return m, nil
	case found && (m.write != nil) == write:
		return method{}, notCovered(fault.Unimplemented, path, m.level, level)
	case write:
		return method{}, &NotCovered{wire.UnknownLevel, fault.Unimplemented.Errorf("this cluster has no write method %.200q", path)}
	}
	return method{}, &NotCovered{wire.UnknownLevel, fault.Unimplemented.Errorf("this cluster has no read method %.200q", path)}
}

// index completes each method from its declaration in the protos.
func index(list []method) map[string]method {
	byPath := make(map[string]method, len(list))
	for _, m := range list {
		declared := wire.Method(m.path)
		m.level, m.request = wire.Level(declared), declared.Input()
		byPath[m.path] = m
	}
	return byPath
}

// execute runs a write for the first time.
func (t *tx) execute(id uint64, c *caller, call *pb.Call) {
	t.call.caller = id
	defer func() { t.call.job = nil }()
	o, err := t.dispatch(c, call)
	if err != nil {
		if refusal, is := errors.AsType[*NotCovered](err); is {
			t.notCovered = refusal
		}
		t.touched, o = nil, outcome{reply: Failure(err)}
	}
	if o.waitOn == "" {
		t.tally.call(call.GetMethod(), o.reply.err)
		t.reply(id, c, call.GetNumber(), o.reply)
		t.settle()
		return
	}
	t.lastTicket++
	ticket, deadline := t.lastTicket, ordered.Never
	for _, timeout := range []time.Duration{o.timeout, call.GetTimeout().AsDuration()} {
		if timeout > 0 {
			deadline = min(deadline, t.now+timeout)
		}
	}
	t.addWait(c, ticket, wait{caller: id, number: call.GetNumber(), object: o.waitOn, deadline: deadline, method: call.GetMethod(), replyLimit: o.replyLimit})
	t.call.arriving = ticket
	t.settle()
	t.call.arriving = 0
	// Checked only now, so that a call which need not wait is served however many others do.
	if _, waiting := t.waits.Get(ticket); waiting {
		if err := t.checkCount("max_waits", int64(t.waits.Len()), t.limits.waits); err != nil {
			t.withdraw(ticket, fault.Limit, err.Error()+": ")
			t.settle()
		}
	}
}

func (t *tx) dispatch(c *caller, call *pb.Call) (outcome, error) {
	m, err := findMethod(call.GetMethod(), true, t.level())
	if err == nil {
		_, err = wire.Duration("timeout", call.GetTimeout())
	}
	switch {
	case err != nil:
	case m.budget == fetches && c.savedBytes >= maxSavedBytes:
		err = fault.Limit.Errorf("the caller's unconfirmed replies have reached the limit of %d bytes", maxSavedBytes)
	default:
		err = t.level1Room(m.budget, call.GetRequest())
	}
	if err != nil {
		return outcome{}, err
	}
	return m.write(t, call.GetRequest())
}

func (s *state) read(call *pb.Call) (Reply, *Topic) {
	m, err := findMethod(call.GetMethod(), false, s.level())
	if err != nil {
		return Failure(err), nil
	}
	response, err := m.read(s, call.GetRequest())
	if topic, blocked := err.(notYet); blocked { //nolint:errorlint // never wrapped
		return Reply{}, (*Topic)(&topic)
	}
	if err != nil {
		return Failure(err), nil
	}
	if later, is := response.(unbuilt); is {
		return later.reply, nil
	}
	return Success(response), nil
}
