package client

import (
	"context"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// StartUpdate is [Store.Update] in two halves, so that many can be under way. Updates take effect in
// the order in which they start, across any failover, and a later read on the same Client sees them.
// Call wait once; the update is withdrawn if ctx ends during that call.
func (s *Store) StartUpdate(ctx context.Context, ops ...StoreOperation) (wait func() ([]StoreResult, error)) {
	response := &pb.UpdateStoreResponse{}
	finish := s.client.caller.Begin(ctx, pb.StoreService_UpdateStore_FullMethodName, s.updateRequest(ops), response)
	return func() ([]StoreResult, error) {
		if err := finish(); err != nil {
			return nil, publicError(err)
		}
		return results(len(ops), response)
	}
}
