package client_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestHoldRenewsAClaimAndSettlesALease(t *testing.T) {
	t.Parallel()
	ctx, spec := testcluster.Context(t), tensor.Spec{DType: tensor.Int64}
	b, err := testcluster.Start(t, 1).Client(t).CreateBarrier(ctx, "b", []tensor.Spec{spec, spec}, client.WithComponentNames("x", "y"))
	check(t, err)
	check(t, b.Insert(ctx, 0, []string{"a", "b"}, []tensor.Tensor{tensor.Scalar(int64(1)), tensor.Scalar(int64(2))}))
	stage := client.Stage{Reads: []string{"x"}, Writes: []string{"y"}, Lease: time.Second}
	claim, err := b.Claim(ctx, stage, 2)
	check(t, err)
	check(t, claim.Hold(ctx, func(ctx context.Context) error {
		rival, cancel := context.WithTimeout(ctx, 2*stage.Lease)
		defer cancel()
		if _, err := b.Claim(rival, stage, 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a rival got %v", err)
		}
		_, err := claim.Insert(ctx, client.Rows{Keys: claim.Keys()[:1], Values: map[string][]tensor.Tensor{"y": claim.Values("x")[:1]}})
		return err
	}))

	for _, result := range []error{io.EOF, nil} {
		batch, err := b.Take(ctx, 1, client.WithLease(time.Hour))
		check(t, err)
		if err := batch.Lease.Hold(ctx, func(context.Context) error { return result }); !errors.Is(err, result) {
			t.Errorf("Hold gives %v for %v", err, result)
		}
	}
	info, err := b.Info(ctx)
	if check(t, err); info.Acknowledged != 1 || info.Stages[0].Waiting != 1 {
		t.Errorf("the barrier is %+v", info)
	}

	claim, err = b.Claim(ctx, stage, 1)
	check(t, err)
	if err := claim.Hold(ctx, func(work context.Context) error {
		check(t, b.Lease(claim.Token()).Release(ctx))
		<-work.Done()
		return nil
	}); !errors.Is(err, client.ErrLeaseLost) {
		t.Errorf("a lost claim gives %v", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
