package plain

import (
	"strings"
	"testing"
	"unicode"
)

func TestScreenShowsWhatATerminalWould(t *testing.T) {
	for output, want := range map[string]string{
		"10%|#  |\r 99%|###|\r\x1b[K\x1b[1;31mboom\x1b[0m\r\n": "boom\n",
		"12345\rab":          "ab345",
		"50%\b\b\b75%\nnext": "75%\nnext",
		"old\x1b[2K\rnew":    "new",
		"\x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x1b\\:3": "a.py:3",
	} {
		if got := Screen(output); got != want {
			t.Errorf("%q shows as %q, want %q", output, got, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\x1b[2Kb\x1b[\n\x1b]0;\xff")
	f.Fuzz(func(t *testing.T, output string) {
		if shown := strings.Join(Lines(output), ""); strings.ContainsFunc(shown, unicode.IsControl) || len(shown) > 10*len(output) {
			t.Fatalf("%q shows as %q", output, shown)
		}
	})
}
