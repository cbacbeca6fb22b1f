package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

func TestEverySampleArrivesOnceAndWhole(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), testcluster.Start(t, 1).Endpoints(), 5, &out); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(slices.Sorted(strings.Lines(out.String())), "")
	want := "sample-0 [0 0] even\nsample-1 [1 1] odd\nsample-2 [2 4] even\nsample-3 [3 9] odd\nsample-4 [4 16] even\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
