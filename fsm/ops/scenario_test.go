package ops_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// TestScenarios plays the scripts in testdata, each against a new replica. With -rewrite it writes their output.
//
//	CALLER METHOD   sends the request below it, in JSON; a caller is any name that is no command
//	cancel CALLER   withdraws the caller's latest write
//	kill CALLER     makes it silent from now on
//	wait DURATION   lets log time pass
//	restart         replaces the replica with one loaded from its snapshot
//	level N         raises the format level, which starts at the latest unless this comes first
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{machine: ops.NewMachine(), byName: map[string]*caller{}}
		datadriven.RunTest(t, path, s.run)
	})
}

const term = 1

// scenario feeds a replica as a leader would.
type scenario struct {
	t       *testing.T
	machine *fsm.Machine
	now     time.Duration
	callers []*caller // by ID, from 1
	byName  map[string]*caller
	out     strings.Builder
}

type caller struct {
	name    string
	id      uint64
	methods []string // by number, from 1
	killed  bool
}

func (s *scenario) run(t *testing.T, d *datadriven.TestData) string {
	s.t = t
	s.out.Reset()
	if s.machine.Index() == 0 && d.Cmd != "level" {
		s.raiseLevel(fsm.LatestLevel)
	}
	if d.Cmd == "restart" {
		s.restart()
		return ""
	}
	switch argument := d.CmdArgs[0].Key; d.Cmd {
	case "level":
		var level uint32
		_, err := fmt.Sscan(argument, &level)
		s.check(err)
		s.raiseLevel(level)
	case "wait":
		span, err := time.ParseDuration(argument)
		s.check(err)
		s.wait(span)
	case "kill":
		s.caller(argument).killed = true
	case "cancel":
		c := s.caller(argument)
		s.submit(&statepb.Submission{Caller: c.id, Writes: []*pb.Call{{Number: uint64(len(c.methods)), Withdraw: true}}})
	default:
		s.call(s.caller(d.Cmd), argument, d.Input)
	}
	return s.out.String()
}

func (s *scenario) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) raiseLevel(level uint32) {
	s.apply(&statepb.Entry{Control: &statepb.Control{Command: &statepb.Control_RaiseLevel{RaiseLevel: level}}})
}

func (s *scenario) restart() {
	var snapshot bytes.Buffer
	_, err := s.machine.Freeze().WriteTo(&snapshot)
	s.check(err)
	s.machine = ops.NewMachine()
	s.check(s.machine.Restore(&snapshot))
}

// wait stops at each timer, as a leader does.
func (s *scenario) wait(span time.Duration) {
	for end := s.now + span; s.now < end; {
		_, next := s.machine.Time()
		s.now = min(end, max(next, s.now+1))
		entry := &statepb.Entry{}
		for _, c := range s.callers {
			if !c.killed {
				entry.Present = append(entry.Present, c.id)
			}
		}
		s.apply(entry)
	}
}

func (s *scenario) caller(name string) *caller {
	if s.byName[name] == nil {
		s.byName[name] = &caller{name: name, id: s.submit(&statepb.Submission{Register: true}).Receipts[0].Caller}
		s.callers = append(s.callers, s.byName[name])
	}
	return s.byName[name]
}

func (s *scenario) call(c *caller, name, input string) {
	call := &pb.Call{}
	for _, path := range ops.Table.Methods() {
		if strings.HasSuffix(path, "/"+name) {
			call.Method = path
		}
	}
	if call.Method == "" {
		s.t.Fatalf("there is no method %s", name)
	}
	request := dynamicpb.NewMessage(wire.Method(call.Method).Input())
	s.check(protojson.Unmarshal([]byte(input), request))
	call.Request, _ = proto.Marshal(request)

	if wire.IsRead(call.Method) {
		if reply, topic := s.machine.Read(call, 0); topic == nil {
			s.print(c, call.Method, reply)
		} else {
			fmt.Fprintln(&s.out, "not yet")
		}
	} else if refusal := s.machine.CheckWrite(call); refusal != nil {
		s.print(c, call.Method, fsm.Failure(refusal))
	} else {
		c.methods = append(c.methods, call.Method)
		call.Number = uint64(len(c.methods))
		s.check(s.submit(&statepb.Submission{Caller: c.id, Writes: []*pb.Call{call}}).Receipts[0].Err)
	}
}

func (s *scenario) submit(submission *statepb.Submission) *fsm.Result {
	return s.apply(&statepb.Entry{Submissions: []*statepb.Submission{submission}})
}

// apply prints the answers, and gives the signs of life that living callers are asked for.
func (s *scenario) apply(entry *statepb.Entry) *fsm.Result {
	entry.Term, entry.Time = term, int64(s.now)
	level, _ := s.machine.Levels()
	data, err := fsm.Encode(level, entry)
	s.check(err)
	result, err := s.machine.Apply(s.machine.Index()+1, term, data)
	s.check(err)
	for _, answer := range result.Answers {
		c := s.callers[answer.Caller-1]
		s.print(c, c.methods[answer.Number-1], answer.Reply)
	}
	for _, ask := range result.Asks {
		if !s.callers[ask.Caller-1].killed {
			s.submit(&statepb.Submission{Caller: ask.Caller, Sign: ask.Number})
		}
	}
	return result
}

func (s *scenario) print(c *caller, path string, reply fsm.Reply) {
	method := wire.Method(path)
	fmt.Fprintf(&s.out, "%s %s: ", c.name, method.Name())
	if reply.Err() != nil {
		failure := fault.From(reply.Err())
		fmt.Fprintf(&s.out, "%s: %s\n", strings.TrimSpace(failure.Code.String()+" "+failure.ReasonName()), failure.Message)
		return
	}
	response := dynamicpb.NewMessage(method.Output())
	s.check(proto.Unmarshal(reply.Encode(0).GetResponse(), response))
	var compact bytes.Buffer // protojson varies its spaces on purpose
	s.check(json.Compact(&compact, []byte(protojson.Format(response))))
	fmt.Fprintln(&s.out, &compact)
}
