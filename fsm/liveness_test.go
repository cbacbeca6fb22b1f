package fsm

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// https://github.com/etcd-io/etcd/issues/15247
func TestARulingCountsOnlyInItsOwnTerm(t *testing.T) {
	id := &pb.TaskID{Job: "j", Name: "a", Incarnation: 1}
	evict := &statepb.Ruling{Kind: statepb.Ruling_KIND_EVICT, Task: id}
	suspect := &statepb.Ruling{Kind: statepb.Ruling_KIND_SUSPECT, Task: id, Deadline: int64(time.Second)}
	later := &statepb.Ruling{Kind: statepb.Ruling_KIND_SUSPECT, Task: id, Deadline: int64(time.Hour)}
	clearing := &statepb.Ruling{Kind: statepb.Ruling_KIND_CLEAR, Task: id}
	entry := func(term uint64, at time.Duration, rulings ...*statepb.Ruling) *statepb.Entry {
		return &statepb.Entry{Term: term, Time: int64(at), Rulings: rulings}
	}
	for name, test := range map[string]struct {
		entries []*statepb.Entry
		live    int
	}{
		"an eviction":              {[]*statepb.Entry{entry(rigTerm, 0, evict)}, 0},
		"an old eviction":          {[]*statepb.Entry{entry(rigTerm-1, 0, evict)}, 1},
		"a suspicion made again":   {[]*statepb.Entry{entry(rigTerm, 0, suspect, later)}, 0},
		"an old suspicion":         {[]*statepb.Entry{entry(rigTerm-1, 0, suspect)}, 1},
		"a clearing just in time":  {[]*statepb.Entry{entry(rigTerm, 0, suspect), entry(rigTerm, time.Second, clearing)}, 1},
		"an old clearing":          {[]*statepb.Entry{entry(rigTerm, 0, suspect), entry(rigTerm-1, 0, clearing)}, 0},
		"rulings that name nobody": {[]*statepb.Entry{entry(rigTerm, 0, &statepb.Ruling{}, &statepb.Ruling{Kind: evict.Kind})}, 1},
	} {
		r := newRig(t)
		if err := r.outcome(r.start(r.register(), &pb.JoinJobRequest{Task: id, JobSpec: &pb.JobSpec{MinSize: 1}}), nil); err != nil {
			t.Fatal(err)
		}
		for _, entry := range test.entries {
			r.applyAt(r.Index()+1, entry)
		}
		if r.pass(2 * time.Second); len(r.LiveTasks()) != test.live {
			t.Errorf("after %s, the live tasks are %v", name, r.LiveTasks())
		}
	}
}

func FuzzDecodeHeartbeat(f *testing.F) {
	f.Add(must(proto.Marshal(&pb.HeartbeatRequest{Hold: true, Tasks: []*pb.TaskID{{Job: "j", Name: "a", Incarnation: 1}, {}}})))
	f.Add([]byte{0x78, 1})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		tasks, hold, err := DecodeHeartbeat(encoded)
		var want pb.HeartbeatRequest
		if err != nil && !fault.Invalid.Has(err) && !fault.Limit.Has(err) ||
			err == nil && (proto.Unmarshal(encoded, &want) != nil || len(tasks) != len(want.Tasks) || hold != want.Hold) {
			t.Fatalf("%x gave %v, %v and %v", encoded, tasks, hold, err)
		}
	})
}
