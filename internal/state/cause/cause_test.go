package cause

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dfnode/dfnode/internal/state/statepb"
)

func TestRewordingChangesNeitherRecordNorSize(t *testing.T) {
	build := func() Cause {
		return Detail.With(Evicted.With(Member.With("a", 1), ByGossip.With()), Silent.With(time.Second))
	}
	before := build()
	if got := before.String(); got != `task "a" (rank 1) was evicted by gossip: no sign of life (the liveness timeout is 1s)` {
		t.Fatal(got)
	}
	defer func(word func([]any) string) { wordings[ByGossip] = word }(wordings[ByGossip])
	size := before.Size()
	wordings[ByGossip] = func([]any) string { return "its peers" }
	if after := build(); !proto.Equal(after.coded, before.coded) || after.Size() != size || !strings.Contains(before.String(), "by its peers") {
		t.Fatalf("%v of size %d became %v of size %d", before, size, after, after.Size())
	}
}

func TestAUsersTextIsNoFormat(t *testing.T) {
	if got := Detail.With(Aborted.With(), Text("100%s")).String(); got != "aborted on request: 100%s" {
		t.Fatal(got)
	}
}

// FuzzString words what a damaged backup may hold.
func FuzzString(f *testing.F) {
	for _, c := range []Cause{Tasks.With(), Code(9999).With("a", 1), Restart.With(List.With(1, "a"), time.Second)} {
		encoded, _ := proto.Marshal(c.coded)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var coded statepb.Cause
		if proto.Unmarshal(encoded, &coded) != nil {
			return
		}
		if c := Load("", &coded); Worded.Of(c) != Text(c.String()) || c.Size() <= 0 {
			t.Fatalf("%v has size %d", c, c.Size())
		}
	})
}
