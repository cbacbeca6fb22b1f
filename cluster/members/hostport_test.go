package members

import (
	"testing"
)

func FuzzParseHostPort(f *testing.F) {
	f.Add("[::1]:7400")
	f.Fuzz(func(t *testing.T, address string) {
		if parsed, err := ParseHostPort(address); err == nil {
			if again, err := ParseHostPort(parsed.String()); err != nil || again != parsed {
				t.Fatalf("%q became %v, then %v, %v", address, parsed, again, err)
			}
		}
	})
}
