package merge

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLatecomersShareOneFreshCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int64]
		var calls atomic.Int64
		release, got := make(chan struct{}), make([]int64, 5)
		for i := range got {
			go func() {
				got[i], _ = group.Do(t.Context(), "key", func(context.Context) (int64, error) {
					defer func() { <-release }()
					return calls.Add(1), nil
				})
			}()
			synctest.Wait()
		}
		close(release)
		synctest.Wait()
		if want := []int64{1, 2, 2, 2, 2}; !slices.Equal(got, want) || len(group.next) != 0 {
			t.Errorf("the readers got the calls %v, want %v; %d keys are left", got, want, len(group.next))
		}
	})
}

func TestACallThatWaitsDoesNotHoldUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int]
		var calls atomic.Int64
		set := make(chan struct{})
		defer close(set)
		for range 5 {
			go func() {
				_, _ = group.Do(t.Context(), "key", func(context.Context) (int, error) { calls.Add(1); <-set; return 0, nil })
			}()
			synctest.Wait()
		}
		if time.Sleep(3 * headStart); calls.Load() != 2 {
			t.Errorf("%d calls wait, want 2", calls.Load())
		}
	})
}

func TestACallEndsWithItsLastReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[string, int]
		var running atomic.Int64
		read := func(ctx context.Context) (int, error) {
			running.Add(1)
			defer running.Add(-1)
			<-ctx.Done()
			return 0, errors.New("a reader saw another's cancellation")
		}
		var cancels []context.CancelFunc
		for range 3 {
			ctx, cancel := context.WithCancel(t.Context())
			cancels = append(cancels, cancel)
			go func() {
				if _, err := group.Do(ctx, "key", read); !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}()
			synctest.Wait()
		}
		for i, want := range []int64{1, 1, 0} {
			cancels[i]()
			if synctest.Wait(); running.Load() != want {
				t.Errorf("%d calls run after %d readers left, want %d", running.Load(), i+1, want)
			}
		}
	})
}
