package fsm_test

import (
	"slices"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/fsm/ops"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func init() { fsm.UseTable(ops.Table) }

func TestEveryOperationHasAHandler(t *testing.T) {
	for _, path := range wire.Operations() {
		if path != pb.LivenessService_Heartbeat_FullMethodName && !slices.Contains(ops.Table.Methods(), path) {
			t.Errorf("%s is in no list of methods in package ops", path)
		}
	}
}
