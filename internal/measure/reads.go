package measure

import (
	"bytes"
	"context"
	"strconv"
)

// Reads has each worker set a key of its own, and then read it again and again.
func Reads(ctx context.Context, target Target, load Load) (Result, error) {
	return drive(ctx, target, load, func(ctx context.Context, r *run) (Result, error) {
		values := make([][ValueBytes]byte, r.Workers)
		err := r.each(r.Workers, func(worker int) error {
			Fill(values[worker][:], uint64(worker))
			return r.client(worker).Set(ctx, strconv.Itoa(worker), values[worker][:])
		})
		if err != nil {
			return Result{}, err
		}
		return r.measure(ctx, r.Workers, func(ctx context.Context, worker int) error {
			value, err := r.client(worker).Get(ctx, strconv.Itoa(worker))
			if err == nil && !bytes.Equal(value, values[worker][:]) {
				return wrong("key %d was read with another value", worker)
			}
			return err
		})
	})
}
