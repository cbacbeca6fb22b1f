package node

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/cluster/maintain"
	"github.com/dfnode/dfnode/internal/cli/core"
)

type recoveryJSON struct {
	ID           string           `json:"id"`
	ClusterID    string           `json:"cluster_id"`
	LastTerm     uint64           `json:"last_term"`
	LastIndex    uint64           `json:"last_index"`
	Others       []string         `json:"others"`
	Objects      map[string]int64 `json:"objects"`
	Recovered    bool             `json:"recovered"`
	NewClusterID string           `json:"new_cluster_id,omitempty"`
}

// RecoverCommand returns dfnode recover.
func RecoverCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "recover --data DIR [--force]", Short: "Make a stopped node a cluster of its own, after the quorum is lost for good",
		Long: `Make a stopped node the only member of a new cluster that has its state. Use it only when a majority of
the nodes has lost its data: writes that this node never received are lost.

Without --force it changes nothing, and says what the node holds and what may be lost.`,
		Example: "  dfnode recover --data /var/lib/dfnode\n  dfnode recover --data /var/lib/dfnode --force",
		Args:    core.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	dataDir := cmd.Flags().String("data", "", "the stopped node's data `directory`")
	force := cmd.Flags().Bool("force", false, "rewrite the directory")
	core.ShareEnv(cmd.Flags(), "data")
	_ = cmd.MarkFlagRequired("data")
	_ = cmd.MarkFlagDirname("data")
	cmd.RunE = func(*cobra.Command, []string) error {
		r, err := maintain.Recover(*dataDir, *force)
		if err != nil {
			return err
		}
		report := recoveryJSON{r.Name, r.ClusterID, r.LastTerm, r.LastIndex, append([]string{}, r.Others...), r.Objects, *force, r.NewClusterID}
		a.Out.Result(report, "%s", recoveryText(r, *force))
		return nil
	}
	return cmd
}

func recoveryText(r maintain.Remains, done bool) string {
	others := cmp.Or(strings.Join(r.Others, ", "), "none")
	text := fmt.Sprintf(`Node %[1]s of cluster %[2]s holds the log up to term %[3]d, index %[4]d: %[5]s.
Its other members: %[6]s.

What a recovery may lose:
  - Every write after index %[4]d, even an acknowledged one. Tuples taken by such writes come back.
  - Waits, leases, locks, claims and tasks end, as they do in a restore.
A write in this log that was never acknowledged takes effect.

`, r.Name, r.ClusterID, r.LastTerm, r.LastIndex, core.ObjectCounts(r.Objects), others)
	if !done {
		return text + "Nothing was changed. Choose the survivor with the highest term, then index, and run this there with --force."
	}
	return text + fmt.Sprintf("%s is now the only member of cluster %s. Start it, then start the others with empty data directories.", r.Name, r.NewClusterID)
}
