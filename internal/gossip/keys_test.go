package gossip

import (
	"bytes"
	"slices"
	"testing"
)

func keysOf(letters string) (keys [][]byte) {
	for _, letter := range []byte(letters) {
		keys = append(keys, bytes.Repeat([]byte{letter}, 32))
	}
	return keys
}

func TestOnlyAKeyOpensThePool(t *testing.T) {
	start := func(letters string) *Pool {
		cfg := config(t, RoleTask, "")
		cfg.Keys = func() [][]byte { return keysOf(letters) }
		pool, err := Start(cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = pool.Close() })
		return pool
	}
	pool := start("ab")
	for letters, admitted := range map[string]bool{"": false, "c": false, "a": true, "ba": true} {
		if err := start(letters).Join(t.Context(), pool.Address()); (err == nil) != admitted {
			t.Errorf("a join with the keys %q gave %v", letters, err)
		}
	}
}

func TestTheRingFollowsItsKeys(t *testing.T) {
	ring, err := newKeyring(func() [][]byte { return keysOf("a") })
	if err != nil {
		t.Fatal(err)
	}
	for _, letters := range []string{"ab", "ba", "b", "cde", "e"} {
		held := ring.GetKeys()
		before := slices.Clone(held)
		installKeys(ring, keysOf(letters))
		if !slices.EqualFunc(ring.GetKeys(), keysOf(letters), bytes.Equal) || !slices.EqualFunc(held, before, bytes.Equal) {
			t.Errorf("for %q the ring is %s, and a reader's is %s", letters, ring.GetKeys(), held)
		}
	}
}
