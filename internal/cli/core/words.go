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

func Age(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

func Labels(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = Label(name)
	}
	return strings.Join(shown, ", ")
}

type NameJSON struct {
	Name string `json:"name"`
}

func BytesJSON(value []byte) json.RawMessage { return tensorjson.AppendString(nil, value) }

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
