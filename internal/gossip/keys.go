package gossip

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

const keyPollInterval = 500 * time.Millisecond

// newKeyring returns nil for no keys, which is gossip in the clear.
func newKeyring(keys func() [][]byte) (*memberlist.Keyring, error) {
	if keys == nil {
		return nil, nil
	}
	first := keys()
	if len(first) == 0 {
		return nil, nil
	}
	return memberlist.NewKeyring(first, first[0])
}

func followKeys(ctx context.Context, ring *memberlist.Keyring, keys func() [][]byte) {
	for ticker := time.Tick(keyPollInterval); ; {
		select {
		case <-ticker:
			installKeys(ring, keys())
		case <-ctx.Done():
			return
		}
	}
}

// installKeys moves the keys to the front of the ring, and drops the others from its end. Removing any
// but the last would shift them under a reader. The ring's errors are for keys of another size.
func installKeys(ring *memberlist.Keyring, keys [][]byte) {
	if slices.EqualFunc(ring.GetKeys(), keys, bytes.Equal) {
		return
	}
	for _, key := range slices.Backward(keys) {
		_, _ = ring.AddKey(key), ring.UseKey(key)
	}
	for _, installed := range slices.Backward(ring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, installed) }) {
			_ = ring.RemoveKey(installed)
		}
	}
}
