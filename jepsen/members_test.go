//go:build linux

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestALeaderWithAHungDiskIsReplaced(t *testing.T) {
	t.Parallel()
	// A run that ends before the replacement counts the fault as skipped, so a busy machine needs a longer one.
	for duration := 7 * time.Second; duration < 2*time.Minute; duration *= 2 {
		o := options{out: t.TempDir(), duration: duration, recovery: time.Minute, nodes: 3, workloads: []string{"store"}, faults: []string{"hung-leader"}}
		r, err := o.run(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		if r.Violations() > 0 {
			t.Fatalf("%+v", r.Verdicts)
		}
		if saved, _ := os.ReadFile(filepath.Join(r.dir, historyFile)); bytes.Contains(saved, []byte(`"kind":"depose"`)) {
			return
		}
	}
	t.Error("no leader's disk was hung for long enough")
}
