// Package baseline lets a test check that nothing which the last release promised is gone.
package baseline

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the baselines in testdata/api")

// Check fails for each line of the file that is not among those present. With -update, it writes them to the file first.
func Check(t testing.TB, file string, present []string) {
	t.Helper()
	present = slices.Compact(slices.Sorted(slices.Values(present)))
	if *update {
		if err := os.WriteFile(file, []byte(strings.Join(present, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(file)
	if err != nil || len(released) == 0 {
		t.Fatalf("%s has %d bytes: %v", file, len(released), err)
	}
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !slices.Contains(present, line) {
			t.Errorf("%s: the last release has %q, which is gone", file, line)
		}
	}
}
