// Package inputcost checks that a reader refuses input past a limit without building it first.
package inputcost

import (
	"runtime"
	"strings"
	"testing"
)

// List returns a JSON list that repeats an item.
func List(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

// Check wants text of the length past to be refused with a phrase, and a longer one to allocate little more.
func Check(t *testing.T, want string, read func([]byte) error, past int, text func(length int) string) {
	t.Helper()
	allocated := func(length int) uint64 {
		input := []byte(text(length))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := read(input)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	if just, far := allocated(past), allocated(3*past); far > just+just/2+256<<10 {
		t.Errorf("%s: %d bytes allocated just past the limit, and %d at three times the length", want, just, far)
	}
}
