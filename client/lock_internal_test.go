package client

import (
	"context"
	"errors"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func TestALockThatIsGivenUpFailsWithTheErrorOfItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := givenUp(ctx, publicError(fault.OutcomeUnknown.Errorf("a renewal was not answered")))
	if !errors.Is(err, context.Canceled) || !errors.Is(err, ErrUnreachable) || errors.Is(err, ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
}
