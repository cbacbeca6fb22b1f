package caller

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func TestACallThatEndsBeforeTheFirstDialNamesTheNodes(t *testing.T) {
	nodes, err := dial.NewNodes([]string{"127.0.0.1:7400"}) // never dialled
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	synctest.Test(t, func(t *testing.T) {
		c := New(func(ctx context.Context, _ func(error)) (wire.Stream, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, slog.New(slog.DiscardHandler))
		c.Unanswered = nodes.Unanswered()
		defer c.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.Do(ctx, pb.BarrierService_CloseBarrier_FullMethodName, nil)
		if err == nil || !strings.Contains(err.Error(), "cannot reach any node (127.0.0.1:7400: no answer)") {
			t.Errorf("got %v", err)
		}
	})
}
