package launcher

import (
	"testing"
	"unicode/utf8"
)

var errorFiles = map[string]string{
	`{"message": {"message": "ValueError: x", "extraInfo": {"py_callstack": "Traceback", "timestamp": "1"}}}`: "ValueError: x|Traceback",
	`{"message": {"message": "ValueError: x", "extraInfo": 7}}`:                                               "ValueError: x|",
	`{"message": "Signal 11"}`: "Signal 11|",
	`{"message": {"mess`:       "|",
	``:                         "|",
}

func TestParseErrorFile(t *testing.T) {
	for content, want := range errorFiles {
		if exception, traceback := parseErrorFile([]byte(content)); exception+"|"+traceback != want {
			t.Errorf("%s gives %q and %q", content, exception, traceback)
		}
	}
}

func FuzzParseErrorFile(f *testing.F) {
	for content := range errorFiles {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if exception, traceback := parseErrorFile(content); !utf8.ValidString(exception + traceback) {
			t.Errorf("%q and %q are not text", exception, traceback)
		}
	})
}
