package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// workloads make the writes of the property test. Each may look at the reference replica, to name
// things that exist, and should make bad requests too.
var workloads = map[string]func(*script) proto.Message{
	"barriers":    randomBarrierWrite,
	"jobs":        randomJobWrite,
	"sync points": randomSyncWrite,
	"variables":   randomVariableWrite,
	"lists":       randomListWrite,
	"graphs":      randomGraphWrite,
}

const (
	propertySeeds = 30
	propertySteps = 250
)

// script is a random history, with the replies and hashes of a replica that got one step in each entry.
type script struct {
	*rand.Rand
	reference *rig
	callers   []uint64
	steps     []step
}

// step is a submission, or else the passing of time.
type step struct {
	submission      *statepb.Submission
	now             time.Duration
	present, silent []uint64
	hash            string
	size            int64
}

func (s step) entry(now time.Duration) *statepb.Entry {
	return &statepb.Entry{Term: rigTerm, Time: int64(now), Present: s.present, Silent: s.silent}
}

func pick[T any](s *script, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *script) chance(percent int) bool { return s.IntN(100) < percent }

// seconds returns a duration of up to so many seconds, or with the remaining chance nil.
func (s *script) seconds(percent, most int) *durationpb.Duration {
	if !s.chance(percent) {
		return nil
	}
	return durationpb.New(time.Duration(s.IntN(most+1)) * time.Second)
}

func newScript(t *testing.T, seed uint64, write func(*script) proto.Message) *script {
	return runScript(newRig(t), seed, write)
}

func runScript(reference *rig, seed uint64, write func(*script) proto.Message) *script {
	s := &script{Rand: rand.New(rand.NewPCG(seed, 0)), reference: reference}
	reference.silent = true
	for range propertySteps {
		var next step
		if s.chance(12) {
			next.present = slices.DeleteFunc(slices.Clone(s.callers), func(uint64) bool { return s.chance(25) })
			next.silent = slices.DeleteFunc(slices.Clone(s.callers), func(uint64) bool { return s.chance(75) })
			reference.now += pick(s, signLife/2, time.Second, time.Second, time.Second, 2*time.Second, 3*time.Second, callerTTL)
			reference.applyAt(reference.Index()+1, next.entry(reference.now))
		} else {
			next.submission = s.randomSubmission(write)
			s.note(next.submission, s.reference.submit(next.submission))
		}
		next.now, next.hash, next.size = s.reference.now, s.reference.Freeze().Hash(), s.reference.Size()
		s.steps = append(s.steps, next)
	}
	return s
}

func (s *script) note(submission *statepb.Submission, receipt Receipt) {
	if submission.Register {
		s.callers = append(s.callers, receipt.Caller)
	} else if submission.Unregister || receipt.Err != nil {
		s.callers = slices.DeleteFunc(s.callers, func(id uint64) bool { return id == submission.Caller })
	}
}

func (s *script) randomSubmission(write func(*script) proto.Message) *statepb.Submission {
	if len(s.callers) < 3 {
		return &statepb.Submission{Register: true}
	}
	r, id := s.reference, pick(s, s.callers...)
	submission := &statepb.Submission{Caller: id, Unregister: s.chance(1)}
	if s.chance(80) {
		submission.Sign = r.asks[id]
	}
	for number := range r.sent[id] {
		if answered := r.answers[callID{id, number + 1}] != nil; answered && s.chance(30) {
			submission.Confirm = append(submission.Confirm, &pb.NumberRange{First: number + 1, Last: number + 1})
		} else if !answered && s.chance(10) {
			submission.Writes = append(submission.Writes, &pb.Call{Number: number + 1, Withdraw: true})
		}
	}
	for range 1 + s.IntN(2) {
		r.sent[id]++
		call := newCall(r.sent[id], write(s))
		call.Timeout, call.Withdraw = s.seconds(20, 4), s.chance(2)
		submission.Writes = append(submission.Writes, call)
	}
	return submission
}

// replay gives the script to another replica in entries of random size, with earlier submissions
// delivered again, and restarts from snapshots.
func (s *script) replay(t *testing.T) {
	r := newRig(t)
	r.silent = true
	views := map[*View]string{}
	for i := 0; i < len(s.steps); {
		entry := s.steps[i].entry(s.steps[i].now)
		if s.steps[i].submission == nil {
			i++
		} else {
			for end := min(i+1+s.IntN(6), len(s.steps)); i < end && s.steps[i].submission != nil; i++ {
				entry.Submissions = append(append(entry.Submissions, s.steps[i].submission), s.duplicates(i)...)
			}
		}
		r.applyAt(uint64(i), entry)
		if s.chance(15) {
			r.restart()
		}
		want := s.steps[i-1]
		if r.Size() != want.size {
			t.Fatalf("after step %d the size is %d, not %d", i-1, r.Size(), want.size)
		}
		views[r.Freeze()] = want.hash
	}
	// Hashed only now, to show that later entries leave a view alone.
	for view, want := range views {
		if view.Hash() != want {
			t.Errorf("the state differs after step %d", view.Index()-1)
		}
	}
	if !maps.EqualFunc(r.answers, s.reference.answers, func(a, b *pb.Reply) bool { return proto.Equal(a, b) }) {
		t.Error("the replies differ")
	}
}

// duplicates returns some submissions, up to step last, of that step's caller.
func (s *script) duplicates(last int) (again []*statepb.Submission) {
	caller := s.steps[last].submission.Caller
	for _, earlier := range s.steps[:last+1] {
		if caller != 0 && earlier.submission.GetCaller() == caller && s.chance(10) {
			again = append(again, earlier.submission)
		}
	}
	return again
}

func TestReplicasAgreeWhateverThePackingDuplicatesAndSnapshots(t *testing.T) {
	for name, write := range workloads {
		for seed := range uint64(propertySeeds) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				s := newScript(t, seed, write)
				s.replay(t)
				s.replay(t)
			})
		}
	}
}
