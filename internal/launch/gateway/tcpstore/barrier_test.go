package tcpstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// Arrivals and deletions come between the updates of an arrival, whose gateway may die after any of them.
// At every instant, exactly those are released who have been followed by a last arrival.
func TestAnArrivalAndItsReleaseAreOneStep(t *testing.T) {
	t.Parallel()
	ctx, store := testcluster.Context(t), testcluster.Start(t, 1).Client(t).Job("j").Store(0)
	errKilled := errors.New("the gateway is killed")
	for seed := range uint64(12) {
		random, key, size := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("b", seed), int64(seed%3+1)
		var count int64
		var waiting, released []string
		observe := func() {
			entries, err := store.Read(ctx, append(append([]string{key}, released...), waiting...))
			if err != nil {
				t.Fatal(err)
			}
			before := count
			count = 0
			_, _ = fmt.Sscan(string(entries[0].Value), &count) // zero if it is missing
			if before < size && count >= size {
				waiting, released = nil, append(released, waiting...)
			}
			for i, mark := range entries[1:] {
				if want := i < len(released); mark.Found != want {
					t.Fatalf("seed %d: with %d of %d arrivals, %q is set: %v", seed, count, size, mark.Key, mark.Found)
				}
			}
		}
		var act func()
		update := func(ctx context.Context, ops ...client.StoreOperation) ([]client.StoreResult, error) {
			switch random.IntN(8) {
			case 0:
				return nil, errKilled
			case 1:
				act()
			}
			defer observe()
			return store.Update(ctx, ops...)
		}
		act = func() {
			if count >= size && random.IntN(3) > 0 {
				if _, err := store.Do(ctx, client.StoreOperation{Action: client.OpDelete, Key: key}); err != nil {
					t.Fatal(err)
				}
			} else if mark, err := (barrier{update, key, size}).arrive(ctx); mark != "" {
				waiting = append(waiting, mark)
			} else if err != nil && !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
			observe()
		}
		for range 20 {
			act()
		}
		if size > 1 && len(released) == 0 {
			t.Errorf("seed %d released nobody", seed)
		}
	}
}
