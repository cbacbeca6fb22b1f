package core

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dfnode/dfnode/internal/text/tensorjson"
)

// Age rounds a time for people.
func Age(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// Labels lists names, each as Label shows it.
func Labels(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = Label(name)
	}
	return strings.Join(shown, ", ")
}

// NameJSON is the result of a command that has only a name to give.
type NameJSON struct {
	Name string `json:"name"`
}

// BytesJSON returns bytes as a string value of a tensor is written.
func BytesJSON(value []byte) json.RawMessage { return tensorjson.AppendString(nil, value) }

// SpecialToShells reports whether a word with the character needs quotes.
func SpecialToShells(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./+@", r)
}

// ObjectCounts returns a form such as "2 barriers, 1 job".
func ObjectCounts(byKind map[string]int64) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		parts = append(parts, Count(byKind[kind], Printable(kind)))
	}
	if len(parts) == 0 {
		return "no objects"
	}
	return strings.Join(parts, ", ")
}
