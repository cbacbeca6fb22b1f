// Package wait pauses for a time, for a signal, or until a context ends.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// For waits for d, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// About is For with jitter, so that many who retry do not do so in step.
func About(ctx context.Context, d time.Duration) bool { return For(ctx, d/2+rand.N(d)) }
