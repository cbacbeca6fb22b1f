package testport

import "testing"

func TestBlocksDoNotOverlap(t *testing.T) {
	taken := map[int]bool{}
	for range 40 {
		const n = 100
		first := Block(t, n)
		for port := first; port < first+n; port++ {
			if taken[port] || port >= 32768 {
				t.Fatalf("port %d is ephemeral or was handed out twice", port)
			}
			taken[port] = true
		}
	}
}
