package plain

import "testing"

func TestRanges(t *testing.T) {
	for want, numbers := range map[string][]int64{
		"": nil, "3": {3, 3}, "0–2, 7": {7, 2, 1, 0}, "0, 2, 4, 6, 8, 10–11 and 2 more": {0, 2, 4, 6, 8, 10, 11, 13, 14},
	} {
		if got := Ranges(numbers); got != want {
			t.Errorf("Ranges(%v) = %q, want %q", numbers, got, want)
		}
	}
}
