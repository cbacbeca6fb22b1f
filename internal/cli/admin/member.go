package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func memberCommand(a *app) *cobra.Command {
	cmd := group("member", "List and remove nodes, and move the leader", listMembersCommand(a), removeMemberCommand(a), transferLeaderCommand(a))
	cmd.Long = "List and remove nodes, and move the leader. To add a node, start it with `dfnode serve --join`."
	return cmd
}

func listMembersCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "list", Short: "List the nodes with their Raft IDs, versions and lag", Args: arguments(0, 0),
		Long:    "List the members as the first node to answer sees them. This succeeds without a quorum too.",
		Example: "  dfnode member list",
	}, func(ctx context.Context, s *session, _ []string) error {
		status, err := fetchStatus(a, ctx, s)
		if err != nil {
			return err
		}
		table := a.out.table("NODE", "RAFT ID", "ADDRESS", "ROLE", "LAG", "VERSION", "MAX LEVEL", "ALARMS")
		for _, node := range status.Nodes {
			cells := []any{label(node.ID), label(node.RaftID), label(node.Address), roleOf(node, status), "-", "-", "-", "-"}
			if node.Reachable {
				cells = append(cells[:4], node.Lag, label(node.Version), node.MaxFormatLevel, alarmsText(node))
			}
			if err := table.row(nodeAsJSON(node, status), cells...); err != nil {
				return err
			}
		}
		return table.flush()
	})
}

func removeMemberCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "remove ID", Short: "Take a node out of the cluster for good", Args: arguments(1, 1),
		Long: `Take a node out of the cluster for good, by its name or Raft ID. A leader hands over first, and a node
that runs stops. The change is refused if the voters that are left and up would not be a majority.`,
		Example: "  dfnode member remove n3", ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, args []string) error {
		ctx, cancel := s.call(ctx)
		defer cancel()
		defer warnIfWaiting(a).Stop()
		if err := s.RemoveMember(ctx, args[0]); err != nil {
			return err
		}
		a.out.result(map[string]string{"removed": args[0]}, "Removed %s. To add it again, empty its data directory.", label(args[0]))
		return nil
	})
}

func transferLeaderCommand(a *app) *cobra.Command {
	return a.clientCommand(&cobra.Command{
		Use: "transfer-leader [ID]", Short: "Make another voter the leader", Args: arguments(0, 1),
		Long:    "Make a voter the leader, or without ID any other that is up to date. Calls pause for one election, and none fails.",
		Example: "  dfnode member transfer-leader n2", ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, s *session, args []string) error {
		ctx, cancel := s.call(ctx)
		defer cancel()
		defer warnIfWaiting(a).Stop()
		leader, err := s.TransferLeader(ctx, append(args, "")[0])
		if err != nil {
			return err
		}
		a.out.result(map[string]string{"leader": leader}, "%s is the leader.", label(leader))
		return nil
	})
}
