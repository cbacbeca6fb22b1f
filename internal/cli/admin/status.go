// Package admin holds the commands that look after a running cluster: status, ready, member and limits.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
)

type statusJSON struct {
	Leader      string        `json:"leader"`
	Nodes       []nodeJSON    `json:"nodes"`
	ClusterID   string        `json:"cluster_id"`
	FormatLevel uint32        `json:"format_level"`
	Findings    []findingJSON `json:"findings"`
	// Checked says that the findings cover the objects too.
	Checked bool `json:"objects_checked"`
}

type nodeJSON struct {
	ID             string         `json:"id"`
	Address        string         `json:"address"`
	RaftID         string         `json:"raft_id"`
	Voter          bool           `json:"voter"`
	Reachable      bool           `json:"reachable"`
	Term           uint64         `json:"term"`
	AppliedIndex   uint64         `json:"applied_index"`
	Leader         bool           `json:"leader"`
	Lag            uint64         `json:"lag"`
	Version        string         `json:"version"`
	MaxFormatLevel uint32         `json:"max_format_level"`
	Alarms         []client.Alarm `json:"alarms"`
}

func nodeAsJSON(n client.Node, status client.Status) nodeJSON {
	return nodeJSON{
		ID: n.ID, Address: n.Address, RaftID: n.RaftID, Voter: n.Voter, Reachable: n.Reachable, Term: n.Term, AppliedIndex: n.AppliedIndex,
		Leader: roleOf(n, status) == "leader", Lag: n.Lag, Version: n.Version, MaxFormatLevel: n.MaxFormatLevel,
		Alarms: append([]client.Alarm{}, n.Alarms...),
	}
}

func roleOf(node client.Node, status client.Status) string {
	switch {
	case !node.Reachable:
		return "unreachable"
	case !node.Voter:
		return "non-voter"
	case node.ID == status.Leader:
		return "leader"
	}
	return "follower"
}

func alarmsText(node client.Node) string {
	var names []string
	for _, alarm := range node.Alarms {
		names = append(names, core.Label(string(alarm)))
	}
	return cmp.Or(strings.Join(names, ","), "-")
}

// levelText names the nodes that keep the cluster from a level that another knows. A silent one does too.
func levelText(status client.Status) string {
	var holders []string
	for _, node := range status.Nodes {
		if node.MaxFormatLevel <= status.FormatLevel {
			holders = append(holders, core.Label(node.ID))
		}
	}
	if len(holders) == 0 || len(holders) == len(status.Nodes) {
		return fmt.Sprintf("Format level %d.", status.FormatLevel)
	}
	return fmt.Sprintf("Format level %d, held down by %s.", status.FormatLevel, strings.Join(holders, ", "))
}

// StatusCommand returns dfnode status.
func StatusCommand(a *core.App) *cobra.Command {
	return a.ClientCommand(&cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, their leader, and what needs attention",
		Long:    "Show the cluster as the first node to answer sees it. This succeeds without a quorum too.",
		Example: "  dfnode status --endpoints 127.0.0.1:7400,127.0.0.1:7410",
		Args:    core.Arguments(0, 0),
	}, func(ctx context.Context, s *core.Session, _ []string) error {
		status, err := fetchStatus(ctx, a, s)
		if err != nil {
			return err
		}
		checked := addFindings(ctx, s, &status)
		return printStatus(a, status, checked)
	})
}

// fetchStatus warns if no node answers soon. The client does that itself only for calls on its stream.
func fetchStatus(ctx context.Context, a *core.App, s *core.Session) (client.Status, error) {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	soon, cancelSoon := context.WithTimeout(ctx, core.WarnOfSilence)
	defer cancelSoon()
	status, err := s.Status(soon)
	if !errors.Is(err, client.ErrUnreachable) || ctx.Err() != nil {
		return status, err
	}
	a.Logger().Warn("waiting for the cluster", "cause", err)
	return s.Status(ctx)
}

func printStatus(a *core.App, status client.Status, checked bool) error {
	if a.Out.JSON {
		report := statusJSON{Leader: status.Leader, ClusterID: status.ClusterID, FormatLevel: status.FormatLevel, Nodes: []nodeJSON{}, Findings: []findingJSON{}, Checked: checked}
		for _, f := range status.Findings {
			report.Findings = append(report.Findings, findingJSON(f))
		}
		for _, node := range status.Nodes {
			report.Nodes = append(report.Nodes, nodeAsJSON(node, status))
		}
		a.Out.Object(report)
		return nil
	}
	table := a.Out.Table("NODE", "ADDRESS", "ROLE", "TERM", "APPLIED", "MAX LEVEL")
	for _, node := range status.Nodes {
		if node.Reachable {
			table.Cells(core.Label(node.ID), core.Label(node.Address), roleOf(node, status), node.Term, node.AppliedIndex, node.MaxFormatLevel)
		} else {
			table.Cells(core.Label(node.ID), core.Label(node.Address), roleOf(node, status), "-", "-", "-")
		}
	}
	err := table.Flush()
	if status.ClusterID != "" {
		fmt.Fprintln(a.Out, levelText(status))
	}
	if status.ClusterID == "" {
		fmt.Fprintln(a.Out, "The cluster has not formed yet.")
	} else if status.Leader == "" {
		fmt.Fprintln(a.Out, "There is no leader: calls wait until a majority of the nodes elects one.")
	}
	printFindings(a, status.Findings, checked)
	return err
}
