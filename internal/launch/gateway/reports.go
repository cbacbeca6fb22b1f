package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// Reports returns what the gateways have published, by rank. A process that has not reached its own is absent.
func Reports(ctx context.Context, store *client.Store) (map[int]activity.Report, error) {
	byRank := map[int]activity.Report{}
	for entry, err := range store.List(ctx, activity.KeyPrefix) {
		if err != nil {
			return nil, err
		}
		if err := activity.Decode(entry.Value, byRank); err != nil {
			return nil, fmt.Errorf("the report of task %q is damaged: %w", strings.TrimPrefix(entry.Key, activity.KeyPrefix), err)
		}
	}
	return byRank, nil
}
