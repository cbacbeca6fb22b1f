package fsm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var sentence = regexp.MustCompile(`[ -~]*(?:[a-z]{2}|["):]) [a-z]{3}[ -~]*`)

// sentenceIn returns the first that the records of any object hold.
func sentenceIn(s *State) []byte {
	var records bytes.Buffer
	for _, held := range s.objects.Scan {
		held.Save(record.NewWriter(&records))
	}
	return sentence.Find(records.Bytes())
}

// sentencesShown returns what the API says of every job and graph.
func sentencesShown(s *State) (shown []string) {
	for j := range jobKind.List(s, "", "") {
		shown = append(shown, j.Summary().Reason)
		for _, e := range must(j.Events(s.Now, 0, false)) {
			shown = append(shown, e.Message, e.Accuser)
		}
		for task := range j.Tasks("") {
			shown = append(shown, task.Reason)
		}
		if status, err := j.Status(taskOf(j.Name(), "a"), 0); err == nil {
			shown = append(shown, status.Reason)
		}
	}
	for g := range graphKind.List(s, "", "") {
		shown = append(shown, g.Describe(s.Now).Failure.GetMessage())
		for _, e := range g.Events(0) {
			shown = append(shown, e.Message)
		}
	}
	return shown
}

func takeTour(r *rig, look func()) { (&tour{rig: r, caller: r.register(), look: look}).all() }

func TestTheStateHoldsNoSentenceOfOurs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	takeTour(r, func() {
		if found := sentenceIn(r.state); found != nil {
			t.Fatalf("after entry %d the state holds %q", r.Index(), found)
		}
	})
	for name, write := range workloads {
		for seed := range uint64(3) {
			newScript(t, seed, func(s *script) proto.Message {
				if found := sentenceIn(s.reference.state); found != nil {
					t.Fatalf("with seed %d of %s the state holds %q", seed, name, found)
				}
				return write(s)
			})
		}
	}
}

func TestCausesReadAlikeAtEveryLevelAndAfterASnapshot(t *testing.T) {
	t.Parallel()
	var want [][]string
	old := newRigAt(t, 1)
	takeTour(old, func() { want = append(want, sentencesShown(old.state)) })
	if sentenceIn(old.state) == nil {
		t.Fatal("the sentences of level 1 were not found")
	}
	// The level rises at the start, or with objects of level 1 in the state.
	for _, raiseAt := range []int{0, 7, 12, 40} {
		r, step := newRigAt(t, 1), 0
		takeTour(r, func() {
			if step == raiseAt {
				r.state.levelRaises = LatestLevel - 1
			}
			size := r.Size()
			r.restart()
			if got := sentencesShown(r.state); !slices.Equal(got, want[step]) || r.Size() != size {
				t.Fatalf("after step %d, the size is %d and was %d, and the API shows\n%q, not\n%q", step, r.Size(), size, got, want[step])
			}
			step++
		})
	}
}

// To reword a cause that this pins, have cause.Worded keep the earlier wording.
func TestLevel1KeepsTheSentencesOfItsRelease(t *testing.T) {
	t.Parallel()
	r, digest := newRigAt(t, 1), sha256.New()
	takeTour(r, func() { fmt.Fprintln(digest, r.Freeze().Hash(), r.Size()) })
	const ofTheRelease = "04172c7e428818cebad0c41eb14160393c0a78805361f3ef5b13c3d7a12739d1"
	if got := fmt.Sprintf("%x", digest.Sum(nil)); got != ofTheRelease {
		t.Fatalf("the states have digest %s", got)
	}
}

func TestARulingHasCodesOnlyAboveLevel1(t *testing.T) {
	for _, kind := range []statepb.Ruling_Kind{statepb.Ruling_KIND_EVICT, statepb.Ruling_KIND_SUSPECT} {
		for _, level := range []uint32{1, LatestLevel} {
			r := newRigAt(t, level)
			r.do(r.register(), &pb.JoinJobRequest{Task: taskOf("j", "a"), JobSpec: &pb.JobSpec{MinSize: 1}})
			ruling := &statepb.Ruling{Kind: kind, Task: taskOf("j", "a"), Deadline: int64(time.Second)}
			_, ruling.CodedAccuser = cause.ByCheck.With().Save()
			_, ruling.CodedCause = cause.Silent.With(time.Minute).Save()
			r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Rulings: []*statepb.Ruling{ruling}})
			if worded := level == 1; (ruling.CodedAccuser == nil) != worded || (ruling.CodedCause == nil) != worded || (sentenceIn(r.state) != nil) != worded {
				t.Errorf("at level %d the ruling is %v, and the state holds %q", level, ruling, sentenceIn(r.state))
			}
			r.restart()
			r.pass(time.Second)
			const want = `task "a" (rank 0) was evicted by direct check: no sign of life (the liveness timeout is 1m0s)`
			if shown := sentencesShown(r.state); !slices.Contains(shown, want) || !slices.Contains(shown, "direct check") {
				t.Errorf("at level %d the API shows %q", level, shown)
			}
		}
	}
}
