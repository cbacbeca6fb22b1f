package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dfnode/dfnode/internal/text/tensorjson"
)

func age(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

func labels(names []string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = label(name)
	}
	return strings.Join(shown, ", ")
}

type nameJSON struct {
	Name string `json:"name"`
}

func bytesJSON(value []byte) json.RawMessage { return tensorjson.AppendString(nil, value) }

func specialToShells(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./+@", r)
}

// objectCounts returns a form such as "2 barriers, 1 job".
func objectCounts(byKind map[string]int64) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		parts = append(parts, count(byKind[kind], printable(kind)))
	}
	if len(parts) == 0 {
		return "no objects"
	}
	return strings.Join(parts, ", ")
}
