package core

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// FuzzLineReader compares the reader with splitting the whole text.
func FuzzLineReader(f *testing.F) {
	const limit = 20
	f.Add("a\r\n\n \nb")
	f.Add("\xff\n" + strings.Repeat("x", limit+1))
	f.Fuzz(func(t *testing.T, text string) {
		lines, number := NewLineReader(iotest.OneByteReader(strings.NewReader("\ufeff"+text)), limit), 0
		for want := range strings.Lines(text) {
			if number++; len(want) <= limit && strings.TrimSpace(want) == "" {
				continue
			}
			got, err := lines.Next()
			if len(want) > limit && fault.Limit.Has(err) && lines.Number == number {
				return
			}
			if err != nil || string(got) != want || len(got) > limit || lines.Number != number {
				t.Fatalf("got line %d, %q, %v; want line %d, %q", lines.Number, got, err, number, want)
			}
		}
		if got, err := lines.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %q, %v at the end", got, err)
		}
	})
}
