package kv

import (
	"fmt"
	"testing"
)

func TestALenientAddReadsWhatTCPStoreReads(t *testing.T) {
	for text, want := range map[string]string{"  12x": "12", "1.9": "1", "\n-3": "-3", "+4": "4", "": "", "x1": "", "9223372036854775808": ""} {
		if number, ok := parseInteger([]byte(text), true); ok != (want != "") || ok && fmt.Sprint(number) != want {
			t.Errorf("%q reads as %d, %v", text, number, ok)
		}
	}
}
