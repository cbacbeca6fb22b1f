package fsm

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

var recordLevel = flag.Bool("record", false, "record a log of the latest format level, for its release")

// recordedEntry is a log entry with the state that it led to in the release that recorded it.
type recordedEntry struct {
	Data []byte
	Hash string // its first digits
	Size int64
}

func recordedLogs(level uint32) string { return fmt.Sprintf("testdata/level-%d.logs.gz", level) }

func TestRecordedLogsLeadToTheSameStates(t *testing.T) {
	// What an earlier release recorded at this level is the evidence, and stays.
	if _, err := os.Stat(recordedLogs(LatestLevel)); *recordLevel && err != nil {
		recordLogs(t)
	}
	for level := uint32(1); level <= releasedLevel(t); level++ {
		var logs map[string][]recordedEntry
		must(0, gob.NewDecoder(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(recordedLogs(level))))))).Decode(&logs))
		if len(logs) == 0 {
			t.Errorf("level %d has no logs", level)
		}
		for name, log := range logs {
			t.Run(fmt.Sprint(level, "/", name), func(t *testing.T) {
				t.Parallel()
				replayRecorded(newRigAt(t, level), log)
			})
		}
	}
}

func replayRecorded(r *rig, log []recordedEntry) {
	for i, want := range log {
		must(r.Apply(uint64(i+1), rigTerm, want.Data))
		if hash := r.Freeze().Hash(); hash[:len(want.Hash)] != want.Hash || r.Size() != want.Size {
			var entry statepb.Entry
			must(0, proto.Unmarshal(want.Data[1:], &entry))
			r.t.Fatalf("entry %d led to the hash %.6s and %d bytes, and once to %s and %d. A change of rule needs a level. The entry: %v",
				i+1, hash, r.Size(), want.Hash, want.Size, &entry)
		}
		if i%50 == 49 {
			r.restart()
		}
	}
}

func recordLogs(t *testing.T) {
	logs := map[string][]recordedEntry{}
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		seeds := uint64(6)
		if name == "jobs" {
			seeds *= 4 // they have the most rules
		}
		for seed := range seeds {
			r, key := newRig(t), fmt.Sprint(name, "/", seed)
			r.applied = func(data []byte) {
				logs[key] = append(logs[key], recordedEntry{data, r.Freeze().Hash()[:6], r.Size()})
			}
			runScript(r, seed, withRulingsAndLimits(workloads[name], seed%3 == 2))
		}
	}
	var file bytes.Buffer
	zipped := must(gzip.NewWriterLevel(&file, gzip.BestCompression))
	must(0, gob.NewEncoder(zipped).Encode(logs))
	must(0, zipped.Close())
	must(0, os.WriteFile(recordedLogs(LatestLevel), file.Bytes(), 0o644))
}

// withRulingsAndLimits adds the leader's own commands to a workload, and with tight the cluster is often full.
func withRulingsAndLimits(write func(*script) proto.Message, tight bool) func(*script) proto.Message {
	return func(s *script) proto.Message {
		r := s.reference
		if tasks := r.LiveTasks(); len(tasks) > 0 && s.chance(4) {
			r.applyAt(r.Index()+1, &statepb.Entry{Term: rigTerm, Time: int64(r.now), Rulings: []*statepb.Ruling{{
				Kind: pick(s, statepb.Ruling_KIND_SUSPECT, statepb.Ruling_KIND_SUSPECT, statepb.Ruling_KIND_CLEAR, statepb.Ruling_KIND_EVICT),
				Task: pick(s, tasks...).Proto(), Deadline: int64(r.now + 2*time.Second), Accuser: "the leader", Cause: "it fell silent",
			}}})
		}
		if tight && s.chance(5) {
			return &pb.SetLimitsRequest{Limits: &pb.Limits{
				MaxStateBytes: max(1, r.Size()+int64(s.IntN(6000))-1000), MaxObjects: pick[int64](s, 1, 3, 100), MaxWaits: pick[int64](s, 2, 100),
			}}
		}
		return write(s)
	}
}
