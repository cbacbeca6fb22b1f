package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
)

// MemberCommand returns dfnode member.
func MemberCommand(a *core.App) *cobra.Command {
	cmd := core.Group("member", "List and remove nodes, and move the leader", listMembersCommand(a), removeMemberCommand(a), transferLeaderCommand(a))
	cmd.Long = "List and remove nodes, and move the leader. To add a node, start it with `dfnode serve --join`."
	return cmd
}

func listMembersCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "list", Short: "List the nodes with their Raft IDs, versions and lag", Args: core.Arguments(0, 0),
		Long:    "List the members as the first node to answer sees them. This succeeds without a quorum too.",
		Example: "  dfnode member list",
	}, func(ctx context.Context, s *core.Session, _ []string) error {
		status, err := fetchStatus(ctx, a, s)
		if err != nil {
			return err
		}
		table := a.Out.Table("NODE", "RAFT ID", "ADDRESS", "ROLE", "LAG", "VERSION", "MAX LEVEL", "ALARMS")
		for _, node := range status.Nodes {
			cells := []any{core.Label(node.ID), core.Label(node.RaftID), core.Label(node.Address), roleOf(node, status), "-", "-", "-", "-"}
			if node.Reachable {
				cells = append(cells[:4], node.Lag, core.Label(node.Version), node.MaxFormatLevel, alarmsText(node))
			}
			if err := table.Row(nodeAsJSON(node, status), cells...); err != nil {
				return err
			}
		}
		return table.Flush()
	})
}

func removeMemberCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "remove ID", Short: "Take a node out of the cluster for good", Args: core.Arguments(1, 1),
		Long: `Take a node out of the cluster for good, by its name or Raft ID. A leader hands over first, and a node
that runs stops. The change is refused if the voters that are left and up would not be a majority.`,
		Example: "  dfnode member remove n3", ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		defer core.WarnIfWaiting(a).Stop()
		if err := s.RemoveMember(ctx, args[0]); err != nil {
			return err
		}
		a.Out.Result(map[string]string{"removed": args[0]}, "Removed %s. To add it again, empty its data directory.", core.Label(args[0]))
		return nil
	})
}

func transferLeaderCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use: "transfer-leader [ID]", Short: "Make another voter the leader", Args: core.Arguments(0, 1),
		Long:    "Make a voter the leader, or without ID any other that is up to date. Calls pause for one election, and none fails.",
		Example: "  dfnode member transfer-leader n2", ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *core.Session, args []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		defer core.WarnIfWaiting(a).Stop()
		leader, err := s.TransferLeader(ctx, append(args, "")[0])
		if err != nil {
			return err
		}
		a.Out.Result(map[string]string{"leader": leader}, "%s is the leader.", core.Label(leader))
		return nil
	})
}
