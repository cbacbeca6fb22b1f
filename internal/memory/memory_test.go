package memory

import "testing"

func TestOnlyTrafficOverASmallHeapGetsMoreRoom(t *testing.T) {
	for _, c := range []struct {
		allocated, live uint64
		want            int
	}{{0, 0, 100}, {1 << 20, 8 << 20, 100}, {12 << 20, 4 << 20, 120}, {100 << 20, 8 << 20, 1600}, {100 << 20, 1 << 30, 100}, {1 << 40, 64 << 20, 200}} {
		if got := percentFor(c.allocated, c.live); got != c.want {
			t.Errorf("%d bytes allocated over %d live: GOGC=%d, want %d", c.allocated, c.live, got, c.want)
		}
	}
}

func TestTheBudgetsAreThoseInTheManual(t *testing.T) {
	for bytes, want := range map[int64]Budget{1 << 30: {256 << 20, 64 << 20, 4096}, 16 << 30: {4 << 30, 256 << 20, 65536}} {
		if got := Divide(bytes); got != want {
			t.Errorf("%d bytes: %+v, want %+v", bytes, got, want)
		}
	}
}
