package memory

import (
	"math"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestANodeStaysWithinTheLowestLimitOrRefusesToStart(t *testing.T) {
	const mib = 1 << 20
	has := func(bytes uint64) memlimit.Provider {
		return func() (uint64, error) {
			if bytes == 0 {
				return 0, memlimit.ErrNoLimit
			}
			return bytes, nil
		}
	}
	for _, c := range []struct {
		asked           int64
		container, host uint64
		want            int64
		refusal         string
	}{
		{0, 0, 4096 * mib, 4096 * mib, ""},
		{0, math.MaxUint64, 4096 * mib, 4096 * mib, ""},
		{0, 512 * mib, 4096 * mib, 512 * mib, ""},
		{0, 8192 * mib, 4096 * mib, 4096 * mib, ""},
		{600 * mib, 1024 * mib, 4096 * mib, 600 * mib, ""},
		{2048 * mib, 1024 * mib, 4096 * mib, 1024 * mib, ""},
		{1024 * mib, 0, 0, 1024 * mib, ""},
		{0, 256 * mib, 4096 * mib, 0, "container or service is 256 MiB"},
		{512 * mib, 256 * mib, 4096 * mib, 0, "container or service is 256 MiB"},
		{0, 0, 400 * mib, 0, "the host has 400 MiB"},
		{511 * mib, 0, 4096 * mib, 0, "--max-memory is 511 MiB"},
		{-mib, 0, 4096 * mib, 0, "--max-memory is -1 MiB"},
	} {
		got, err := limit(c.asked, has(c.container), has(c.host))
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v gives %d, %v", c, got, err)
		}
	}
}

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
