package history

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadGivesWhatWasRecorded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	r, err := Create(path, Header{Seed: 1 << 63})
	if err != nil {
		t.Fatal(err)
	}
	r.Add(Op{Kind: "second", Call: 2, Input: Encode([]int64{1<<63 - 1})})
	r.Add(Op{Kind: "first", Call: 1})
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(path)
	h, err := Read(bytes.NewReader(saved))
	if err != nil || h.Seed != 1<<63 || len(h.Ops) != 2 || h.Ops[0].Kind != "first" {
		t.Fatalf("read %+v, %v", h, err)
	}
	if in, _, err := Decode[[]int64, int](h.Ops[1]); err != nil || in[0] != 1<<63-1 {
		t.Errorf("the input is %v, %v", in, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``:                                   "header",
		`{"format":2}`:                       "format 2",
		`{"format":1} {"kind":"cut o`:        "op 1",
		`{"format":1} {"call":2,"return":1}`: "impossible",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"format":1} {"call":2,"return":3,"input":[1]} {"call":1,"return":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		h, err := Read(strings.NewReader(text))
		for i := 1; err == nil && i < len(h.Ops); i++ {
			if h.Ops[i].Call < h.Ops[i-1].Call {
				t.Errorf("op %d is out of order", i)
			}
		}
	})
}
