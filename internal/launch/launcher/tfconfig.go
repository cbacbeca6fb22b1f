package launcher

import (
	"context"
	"encoding/json"

	"github.com/dfnode/dfnode/client"
)

const (
	// Every task reads every other's addresses for TF_CONFIG, so a job of more than defaultTFTasks has it
	// only if it has roles, or asks.
	defaultTFTasks = 64
	// maxTFProcesses keeps TF_CONFIG, which lists them all, within what Linux allows a variable.
	maxTFProcesses = 2048
	maxTFBytes     = 120 << 10
)

func (a *attempt) wantsTFConfig() bool {
	return a.World.Processes <= maxTFProcesses && (a.TFConfig || a.World.Size <= defaultTFTasks || a.Role.Size < a.World.Size)
}

func (a *attempt) describeTFCluster(ctx context.Context, round uint64) error {
	if !a.wantsTFConfig() {
		return nil
	}
	parties, err := a.SyncPoint(startPoint).Values(ctx, round)
	if err != nil {
		return err
	}
	roster, err := a.Roster(ctx)
	a.tfCluster = tfCluster(roster, parties)
	return err
}

// tfCluster lists the address of each process by role. One that the job declares wins.
func tfCluster(roster client.Roster, parties []client.Party) map[string][]string {
	reserved := map[string][]byte{}
	for _, party := range parties {
		reserved[party.ID] = party.Value
	}
	cluster, size := map[string][]string{}, 0
	for _, member := range roster.Members {
		var addresses []string
		if json.Unmarshal(reserved[member.Name], &addresses) != nil || len(addresses) == 0 {
			return nil // not a launcher
		}
		if len(member.Addresses) > 1 { // the job's, and then the launcher's own host
			addresses[0] = member.Addresses[0]
		}
		cluster[member.Role] = append(cluster[member.Role], addresses...)
		size += len(reserved[member.Name])
	}
	if size > maxTFBytes {
		return nil
	}
	return cluster
}
