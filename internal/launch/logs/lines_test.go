package logs

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func prefixed(pieces ...string) string {
	var out strings.Builder
	p := &prefixer{to: &out, prefix: func() string { return "> " }}
	for _, piece := range pieces {
		_, _ = p.Write([]byte(piece))
	}
	p.flush()
	return out.String()
}

func TestEachLineGetsOnePrefix(t *testing.T) {
	long := strings.Repeat("x", longestLine)
	for text, want := range map[string]string{
		"":             "",
		"a\n\nb":       "> a\n> \n> b\n",
		"a\r\nb\r\n":   "> a\r\n> b\r\n",
		"1%\r2%\rok\n": "> 1%\r> 2%\r> ok\n",
		long + "y\n":   "> " + long + "\n> y\n",
	} {
		if got := prefixed(text); got != want {
			t.Errorf("%.40q became %.40q, want %.40q", text, got, want)
		}
	}
}

func FuzzOutputDoesNotDependOnHowItIsCut(f *testing.F) {
	f.Add("a\r", "\nb")
	f.Add(strings.Repeat("é\n", tailBytes), "\xff"+strings.Repeat("é", tailBytes/2-1))
	f.Fuzz(func(t *testing.T, first, second string) {
		if cut, whole := prefixed(first, second), prefixed(first+second); cut != whole {
			t.Errorf("%q differs from %q", cut, whole)
		}
		var cut, whole Tail
		_, _ = cut.Write([]byte(first))
		_, _ = cut.Write([]byte(second))
		_, _ = whole.Write([]byte(first + second))
		if got := cut.String(); got != whole.String() || len(got) > tailBytes || strings.Count(got, "\n") >= tailLines || !utf8.ValidString(got) {
			t.Errorf("the tail is %q, and uncut %q", got, whole.String())
		}
	})
}
