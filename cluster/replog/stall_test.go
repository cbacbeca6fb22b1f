package replog

import (
	"testing"
	"time"
)

func TestALargeWriteMayTakeLongerBeforeItCountsAsHung(t *testing.T) {
	for bytes, want := range map[int64]time.Duration{1000: 3 * time.Second, 16 << 20: 10800 * time.Millisecond} {
		if got := allowedWrite(3*time.Second, bytes); got != want {
			t.Errorf("%d bytes may take %v, want %v", bytes, got, want)
		}
	}
}
