package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
)

type statusJSON struct {
	Leader    string     `json:"leader"`
	Nodes     []nodeJSON `json:"nodes"`
	ClusterID string     `json:"cluster_id"`
}

type nodeJSON struct {
	ID           string `json:"id"`
	Address      string `json:"address"`
	RaftID       string `json:"raft_id"`
	Voter        bool   `json:"voter"`
	Reachable    bool   `json:"reachable"`
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
}

func (a *app) statusCommand() *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use:     "status",
		Short:   "Show the nodes and their leader",
		Long:    "Show the cluster as the first node to answer sees it. This succeeds without a quorum too.",
		Example: "  dfnode status --endpoints 127.0.0.1:7400,127.0.0.1:7410",
		Args:    arguments(0, 0),
	}, func(ctx context.Context, s *session, _ []string) error {
		status, err := a.fetchStatus(ctx, s)
		if err != nil {
			return err
		}
		return a.printStatus(status)
	})
}

// fetchStatus warns if no node answers soon. The client does that itself only for calls on its stream.
func (a *app) fetchStatus(ctx context.Context, s *session) (client.Status, error) {
	const warnAfter = 3 * time.Second
	ctx, cancel := s.call(ctx)
	defer cancel()
	soon, cancelSoon := context.WithTimeout(ctx, warnAfter)
	defer cancelSoon()
	status, err := s.Status(soon)
	if !errors.Is(err, client.ErrUnreachable) || ctx.Err() != nil {
		return status, err
	}
	a.logger().Warn("waiting for the cluster", "cause", err)
	return s.Status(ctx)
}

func (a *app) printStatus(status client.Status) error {
	if a.out.json {
		report := statusJSON{Leader: status.Leader, ClusterID: status.ClusterID, Nodes: []nodeJSON{}}
		for _, node := range status.Nodes {
			report.Nodes = append(report.Nodes, nodeJSON(node))
		}
		a.out.object(report)
		return nil
	}
	table := a.out.table("NODE", "ADDRESS", "ROLE", "TERM", "APPLIED")
	for _, node := range status.Nodes {
		role := "follower"
		switch {
		case !node.Reachable:
			table.cells(label(node.ID), label(node.Address), "unreachable", "-", "-")
			continue
		case !node.Voter:
			role = "non-voter"
		case node.ID == status.Leader:
			role = "leader"
		}
		table.cells(label(node.ID), label(node.Address), role, node.Term, node.AppliedIndex)
	}
	err := table.flush()
	if status.ClusterID == "" {
		fmt.Fprintln(a.out, "The cluster has not formed yet.")
	} else if status.Leader == "" {
		fmt.Fprintln(a.out, "There is no leader: calls wait until a majority of the nodes elects one.")
	}
	return err
}
