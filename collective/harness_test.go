package collective

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

// rig drives a job as the state machine would.
type rig struct {
	*Job
	t                      testing.TB
	asked                  *pb.JobSpec
	now                    time.Duration
	lastGeneration, serial uint64
	ids                    map[string]*pb.TaskID
	answers                map[uint64]consume.Answer
	last                   Effects
}

func newRig(t testing.TB, spec *pb.JobSpec, names ...string) *rig {
	job, _ := NewJob("j", 0)
	r := &rig{Job: job, t: t, asked: spec, ids: map[string]*pb.TaskID{}, answers: map[uint64]consume.Answer{}}
	r.join(names...)
	return r
}

func sized(least, most int64) *pb.JobSpec { return &pb.JobSpec{MinSize: least, MaxSize: most} }

func seconds(n int) *durationpb.Duration { return durationpb.New(time.Duration(n) * time.Second) }

// settle advances the job after a change, unless that failed.
func (r *rig) settle(err error) error {
	r.t.Helper()
	if err != nil {
		return err
	}
	r.contents.answer(r.Serve(consume.Freely{})...)
	r.last = r.Advance(r.now, func() uint64 { r.lastGeneration++; return r.lastGeneration })
	for _, answer := range r.last.Answers {
		for _, ticket := range answer.Tickets {
			if _, twice := r.answers[ticket]; twice {
				r.t.Fatalf("ticket %d was answered twice", ticket)
			}
			r.answers[ticket] = answer
		}
	}
	if r.Deadline() <= r.now {
		r.t.Fatalf("at %v the deadline is %v", r.now, r.Deadline())
	}
	return nil
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err := r.settle(err); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err error, kind fault.Kind, phrases ...string) {
	r.t.Helper()
	if !kind.Has(err) {
		r.t.Fatalf("got %v, want %v", err, kind)
	}
	r.says(err.Error(), phrases...)
}

func (r *rig) says(text string, phrases ...string) {
	r.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.t.Fatalf("%q lacks %q", text, phrase)
		}
	}
}

func (r *rig) same(got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

// pass lets time go by, stopping at each deadline.
func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	for end := r.now + d; r.now < end && !r.last.Spent; r.ok(nil) {
		r.now = min(end, r.Deadline())
	}
}

func (r *rig) joinAs(name string, spec *pb.TaskSpec) error {
	r.serial++
	id := &pb.TaskID{Job: "j", Name: name, Incarnation: r.serial}
	err := r.settle(r.Join(r.now, &pb.JoinJobRequest{Task: id, TaskSpec: spec, JobSpec: r.asked}))
	if err == nil {
		r.ids[name] = id
	}
	return err
}

func (r *rig) join(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.ok(r.joinAs(name, nil))
	}
}

func (r *rig) kill(name string) {
	r.ok(r.Evict(r.now, r.ids[name], cause.Text("n1"), cause.Text("its port refused")))
}

func (r *rig) fail(name string) {
	r.ok(r.Fail(r.now, &pb.FailTaskRequest{Task: r.ids[name], Generation: r.lastGeneration, Failure: &pb.Failure{Rank: 1, ExitStatus: 3, Stderr: "boom"}}))
}

func (r *rig) answerRollCall(names ...string) {
	r.pass(roster.RollCallDelay)
	for _, name := range names {
		r.ok(r.AnswerRollCall(r.ids[name], r.status(name).RollCall))
	}
}

func (r *rig) status(name string) *pb.TaskStatus {
	r.t.Helper()
	status, err := r.Status(r.ids[name], 0)
	if err != nil {
		r.t.Fatal(err)
	}
	return status
}

// is checks the job's state, or if it runs its members by rank.
func (r *rig) is(want string) {
	r.t.Helper()
	got := wire.EnumWord(r.Summary().State)
	if r.Summary().State == pb.JobState_JOB_STATE_RUNNING {
		var names []string
		for member := range r.Members(0) {
			names = append(names, member.Name)
		}
		got = strings.Join(names, " ")
	}
	if got != want {
		r.t.Fatalf("the job is %q (%s), want %q", got, r.Summary().Reason, want)
	}
}

func (r *rig) history() []*pb.JobEvent {
	events, _ := r.Events(r.now, 0, false)
	return events
}

func (r *rig) events() string { return fmt.Sprint(r.history()) }

// task returns nil if the job has none of the name.
func (r *rig) task(name string) *pb.Task {
	for task := range r.Tasks(name) {
		if task.Name == name {
			return task
		}
	}
	return nil
}

func keysOf(j *Job) (keys []string) {
	entries, _ := j.List(&pb.ListKeysRequest{})
	for entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys
}

func (r *rig) arrival(point, id string) *pb.ArriveRequest {
	return &pb.ArriveRequest{Point: &pb.SyncPointID{Job: "j", Name: point, Generation: r.lastGeneration}, Id: id}
}

// try returns the ticket of a call, which may be answered already.
func (r *rig) try(call *pb.ArriveRequest) (uint64, error) {
	r.serial++
	response, err := r.Arrive(r.now, r.serial, call)
	if response != nil {
		r.answers[r.serial] = consume.Answer{Response: response}
	}
	return r.serial, r.settle(err)
}

func (r *rig) arrive(call *pb.ArriveRequest) uint64 {
	r.t.Helper()
	ticket, err := r.try(call)
	r.ok(err)
	return ticket
}

func (r *rig) giveUp(ticket uint64) string {
	account := r.Withdraw(r.now, ticket)
	r.ok(nil)
	return account
}

func (r *rig) waiting(tickets ...uint64) {
	r.t.Helper()
	for _, ticket := range tickets {
		if answer, answered := r.answers[ticket]; answered {
			r.t.Fatalf("ticket %d should wait, but got %v", ticket, answer)
		}
	}
}

func (r *rig) released(round uint64, tickets ...uint64) {
	r.t.Helper()
	for _, ticket := range tickets {
		if response, ok := r.answers[ticket].Response.(*pb.ArriveResponse); !ok || response.Round != round {
			r.t.Fatalf("ticket %d got %v, want round %d", ticket, r.answers[ticket], round)
		}
	}
}

func saved(j *Job) []byte {
	var out bytes.Buffer
	j.Save(record.NewWriter(&out))
	return out.Bytes()
}

// restart replaces the job with one loaded from its records.
func (r *rig) restart() {
	r.t.Helper()
	records := record.NewReader(bufio.NewReader(bytes.NewReader(saved(r.Job))))
	loaded := LoadJob(records)
	if records.Err() != nil || loaded.Size() != r.Size() || loaded.Deadline() != r.Deadline() || !bytes.Equal(saved(loaded), saved(r.Job)) {
		r.t.Fatalf("the job differs after a load: %v, size %d and %d", records.Err(), loaded.Size(), r.Size())
	}
	r.Job = loaded
}

func topicOf(err error) string {
	topics, _ := errors.AsType[roster.NotYet](err)
	return strings.Join(topics, " ")
}

func errOf[T any](_ T, err error) error { return err }
