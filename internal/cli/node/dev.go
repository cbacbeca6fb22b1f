package node

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	maxDevNodes     = 9
	devStartTimeout = time.Minute
	devStopTimeout  = 10 * time.Second
	// devRestartDelay leaves time to see the cluster work without the node.
	devRestartDelay = 10 * time.Second
)

// DevCommand returns dfnode dev.
func DevCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster on loopback, to try dfnode out",
		Long: `Run a cluster on loopback until Ctrl-C. Each node is a process of its own, with ports 10 apart.
A node that you kill starts again ten seconds later.`,
		Example: "  dfnode dev\n  dfnode dev --nodes 5 --data ./cluster --listen 127.0.0.1:9000",
		Args:    core.Arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	var config localcluster.Config
	cmd.Flags().IntVar(&config.Nodes, "nodes", 3, "how many nodes")
	cmd.Flags().StringVar(&config.Dir, "data", "", "`directory` that keeps the data and logs (default: a temporary one)")
	listen := cmd.Flags().String("listen", core.DefaultAddress, "client `address` of the first node")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Nodes < 1 || config.Nodes > maxDevNodes {
			return fault.Invalid.Errorf("--nodes must be 1 to %d, not %d", maxDevNodes, config.Nodes)
		}
		config.Listen, err = netip.ParseAddrPort(strings.Replace(*listen, "localhost:", "127.0.0.1:", 1))
		if port := int(config.Listen.Port()); err != nil || !config.Listen.Addr().IsLoopback() || port == 0 || port+config.Nodes*localcluster.PortsPerNode > 1<<16 {
			return fault.Invalid.Errorf("--listen %q must be a loopback address such as %s, with room for %d ports a node", *listen, core.DefaultAddress, localcluster.PortsPerNode)
		}
		if config.Binary, err = os.Executable(); err != nil {
			return err
		}
		if config.Dir == "" {
			if config.Dir, err = os.MkdirTemp("", "dfnode-dev-"); err != nil {
				return err
			}
			defer os.RemoveAll(config.Dir)
		}
		if err := runDev(cmd.Context(), a, config); cmd.Context().Err() == nil {
			return err
		}
		return nil // a signal is how dev is meant to end
	}
	return cmd
}

func runDev(ctx context.Context, a *core.App, config localcluster.Config) error {
	starting, cancel := context.WithTimeout(ctx, devStartTimeout)
	defer cancel()
	if !a.Out.JSON {
		fmt.Fprintf(a.Console, "Starting %s...\n", core.Count(config.Nodes, "node"))
	}
	cluster, err := localcluster.Start(starting, config)
	if err != nil {
		return err
	}
	defer func() {
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), devStopTimeout)
		defer cancel()
		if err := cluster.Stop(stopping); err != nil {
			a.Logger().Warn("not a clean stop", "cause", err)
		}
	}()
	leader, err := cluster.Leader(starting)
	if err != nil {
		return err
	}
	introduce(a, cluster, leader, config.Dir)
	if err := a.Out.Flush(); err != nil {
		return err
	}
	var printing sync.Mutex
	watchers, ctx := errgroup.WithContext(ctx)
	for _, node := range cluster.Nodes {
		watchers.Go(func() error {
			return keepRunning(ctx, node, func(event, text string) {
				printing.Lock()
				defer printing.Unlock()
				a.Out.Result(map[string]any{"event": event, "id": node.ID, "pid": node.PID()}, "%s", text)
				_ = a.Out.Flush() // the failure sticks, and App.Run reports it
			})
		})
	}
	return watchers.Wait()
}

// keepRunning restarts a node that a signal ended. One that fails by itself would only fail again.
func keepRunning(ctx context.Context, node *localcluster.Node, report func(event, text string)) error {
	for {
		state, err := node.Wait(ctx)
		if err != nil {
			return err
		}
		if state.ExitCode() > 0 {
			return fmt.Errorf("node %s failed (%v): %s", node.ID, state, node.LogTail(1))
		}
		report("ended", fmt.Sprintf("%s ended (%v). It starts again in %v.", node.ID, state, devRestartDelay))
		if !wait.For(ctx, devRestartDelay) {
			return ctx.Err()
		}
		if err := node.Start(); err != nil {
			return err
		}
		report("restarted", fmt.Sprintf("%s is back, with pid %d.", node.ID, node.PID()))
	}
}

func introduce(a *core.App, cluster *localcluster.Cluster, leader *localcluster.Node, dir string) {
	// A follower's page goes on showing the cluster when the leader is killed.
	shown := cluster.Nodes[max(slices.IndexFunc(cluster.Nodes, func(node *localcluster.Node) bool { return node != leader }), 0)]
	page := "http://" + shown.HTTPAddress + "/"
	if a.Out.JSON {
		var nodes []map[string]any
		for _, node := range cluster.Nodes {
			nodes = append(nodes, map[string]any{"id": node.ID, "address": node.Address, "pid": node.PID()})
		}
		a.Out.Object(map[string]any{"event": "ready", "leader": leader.ID, "nodes": nodes, "data": dir, "status_page": page})
		return
	}
	fmt.Fprintf(a.Out, "The cluster is ready. Its data and logs are in %s.\nWatch it at %s\n\n", core.Label(dir), page)
	table := a.Out.Table("  NODE", "ADDRESS", "PID", "ROLE")
	for _, node := range cluster.Nodes {
		role := "follower"
		if node == leader {
			role = "leader"
		}
		table.Cells("  "+node.ID, node.Address, node.PID(), role)
	}
	_ = table.Flush() // the failure sticks
	kill := ""
	if len(cluster.Nodes) >= 3 {
		kill = fmt.Sprintf("  kill -9 %d   # the leader; the barrier survives it\n", leader.PID())
	}
	fmt.Fprintf(a.Out, `
Try this in another terminal:

  export DFNODE_ENDPOINTS=%[2]s
  %[1]s barrier create pairs --component string --component float32:2
  echo '{"key":"a","value":"cat"}' | %[1]s barrier insert pairs --component 0
%[3]s  echo '{"key":"a","value":[0.5,2]}' | %[1]s barrier insert pairs --component 1
  %[1]s barrier take pairs
  %[1]s status

Ctrl-C stops the cluster.
`, invocation(), shellWord(strings.Join(cluster.Endpoints(), ",")), kill)
}

// invocation is how the user runs this binary.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/dfnode"
	}
	return shellWord(core.Printable(os.Args[0]))
}

func shellWord(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return core.SpecialToShells(r) && r != ':' && r != ',' }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
