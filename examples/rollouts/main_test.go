package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// TestMain lets the test binary play the roles, as the example starts itself for those.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-role") {
		main()
		return
	}
	m.Run()
}

func TestEveryRolloutIsAccountedFor(t *testing.T) {
	var out strings.Builder
	err := pipeline{rollouts: 5000, rate: 2500}.demonstrate(t.Context(), &out)
	if err != nil || !strings.Contains(out.String(), "52 expired") || !strings.Contains(out.String(), "= 5000 rollouts") {
		t.Fatalf("%v\n%s", err, &out)
	}
}
