// Package graph holds dfnode graph, function and step.
package graph

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

const definitionHelp = `FILE holds {"nodes":[NODE,...]}, in any order. A NODE has a "name", and may have:
  "kind"     task (the default), switch or merge
  "inputs"   data edges: the name of a node, or for a switch "NAME:0" or "NAME:1"
  "after"    control edges: the names of nodes
  "op"       text that tells the worker what to do
  "device"   a device of the graph's job, whose task alone can claim the node
  "source"   where it was defined, which errors quote`

// Command returns dfnode graph.
func Command(a *core.App) *cobra.Command {
	cmd := core.Group("graph", "Hand out the nodes of a dependency graph to workers",
		graphCreateCommand(a), graphClaimCommand(a), graphCompleteCommand(a), graphFailCommand(a), graphExtendCommand(a),
		graphWaitCommand(a, "graph"), graphShowCommand(a), graphListCommand(a), graphEventsCommand(a), graphTraceCommand(a),
		graphRenewCommand(a, "graph"), graphDeleteCommand(a, "graph", "delete", "Remove a graph", "Deleted"))
	cmd.Long = `A graph says which of its nodes may run. Workers claim ready nodes, run them, and complete them.
Each of these commands also takes the name of a step.`
	cmd.Example = `  echo '{"nodes":[{"name":"a"},{"name":"b","inputs":["a"]}]}' | dfnode graph create build
  dfnode graph claim build
  dfnode graph complete build a --token 7`
	return cmd
}

// onGraph makes a client command whose first argument names a graph or a step.
func onGraph(a *core.App, cmd *cobra.Command, run func(ctx context.Context, s *core.Session, g *client.Graph, rest []string) error) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		return run(ctx, s, s.Graph(args[0]), args[1:])
	})
}

// graphOptionFlags gives cmd the options of a run, and returns what reads them.
func graphOptionFlags(cmd *cobra.Command) func(*core.Session) (client.GraphOptions, error) {
	var o client.GraphOptions
	flags := cmd.Flags()
	values := flags.StringArray("argument", nil, "`[DTYPE=]VALUE` of a tensor that every claim gets; repeat for each")
	flags.IntVar(&o.MaxAttempts, "max-attempts", 0, "how often a node may be claimed before it fails for good (default 3)")
	flags.StringVar(&o.Job, "job", "", "the job whose tasks and devices run the nodes (default with --owner: $DFNODE_JOB)")
	owner := flags.String("owner", "", "delete it when this `task` of the job is no longer live")
	flags.Var((*core.Duration)(&o.TTL), "ttl", "delete it this long after its start or its last renewal")
	flags.BoolVar(&o.SoftPlacement, "soft-placement", false, "let any worker claim a node whose device no live task has")
	policy := flags.String("input-policy", "", "for an input made on another device: explicit, warn, silent or silent-for-int32 (default silent)")
	flags.BoolVar(&o.LogPlacement, "log-placement", false, "record the device of each claim, for graph events")
	flags.BoolVar(&o.RecordMetadata, "record-metadata", false, "record who ran each node when, for graph trace")
	return func(s *core.Session) (_ client.GraphOptions, err error) {
		if *owner != "" {
			if o.Job = cmp.Or(o.Job, os.Getenv("DFNODE_JOB")); o.Job == "" {
				return o, fault.Invalid.Errorf("--owner names a task, so it needs --job")
			}
			o.Owner = s.Job(o.Job).Task(*owner, 0)
		}
		o.InputPolicy = client.InputPolicy(strings.ReplaceAll(*policy, "-", "_"))
		o.Arguments, err = parseTypedValues("--argument", *values)
		return o, err
	}
}

func graphCreateCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME [FILE]", Short: "Start a run over the nodes in a file",
		Long:    "Start a run over the nodes in a file. A taken name, a cycle or an unknown input is an error.\n\n" + definitionHelp,
		Example: "  dfnode graph create build graph.json\n  dfnode graph create eval graph.json --job llm --soft-placement --record-metadata",
		Args:    core.Arguments(1, 2),
	}
	readOptions := graphOptionFlags(cmd)
	return a.ClientCommand(cmd, func(ctx context.Context, s *core.Session, args []string) error {
		options, err := readOptions(s)
		if err != nil {
			return err
		}
		nodes, err := readDefinition(a, args[1:])
		if err != nil {
			return err
		}
		return core.StepIn(ctx, a, s, func(ctx context.Context) error {
			_, err := s.CreateGraph(ctx, args[0], nodes, options)
			return err
		}, map[string]any{"name": args[0], "nodes": len(nodes)}, "Graph "+core.Label(args[0])+" has "+core.Count(len(nodes), "node")+".")
	})
}

func graphWaitCommand(a *core.App, noun string) *cobra.Command {
	return onGraph(a, &cobra.Command{
		Use: "wait NAME", Short: "Wait until a " + noun + " has finished, and fail if a node did",
		Long:    "Wait until no node is started and no other can start. If one has failed, this fails with the first failure.",
		Example: "  dfnode " + noun + " wait build --timeout 1h",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) error {
		defer a.Console.Live(ctx, func(ctx context.Context, show func(string) bool) {
			for info, err := range g.Watch(ctx) {
				if err != nil || !show("waiting: "+graphProgress(info)) {
					return
				}
			}
		})()
		ctx, cancel := s.Wait(ctx)
		defer cancel()
		err := g.Wait(ctx)
		if err == nil {
			a.Out.Result(core.NameJSON{Name: g.Name()}, "Every node of %s is completed or dead.", core.Label(g.Name()))
		}
		return err
	})
}

func graphRenewCommand(a *core.App, noun string) *cobra.Command {
	return onGraph(a, &cobra.Command{
		Use: "renew NAME", Short: "Start a " + noun + "'s --ttl afresh",
		Example: "  dfnode " + noun + " renew build",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) error {
		return core.StepIn(ctx, a, s, g.Renew, map[string]any{"name": g.Name()}, "Renewed "+core.Label(g.Name())+".")
	})
}

func graphDeleteCommand(a *core.App, noun, verb, short, done string) *cobra.Command {
	return onGraph(a, &cobra.Command{
		Use: verb + " NAME", Short: short + " with all that was made in it",
		Long:    short + ", and remove the variables, lists, barriers and rendezvous keys made in it. The calls that wait on them fail.",
		Example: "  dfnode " + noun + " " + verb + " build",
		Args:    core.Arguments(1, 1),
	}, func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) error {
		return core.StepIn(ctx, a, s, g.Delete, map[string]any{"name": g.Name()}, done+" "+core.Label(g.Name())+".")
	})
}

// StepCommand returns dfnode step.
func StepCommand(a *core.App) *cobra.Command {
	cmd := core.Group("step", "Run a function, with a container for what it makes",
		stepStartCommand(a), graphWaitCommand(a, "step"), graphRenewCommand(a, "step"), graphDeleteCommand(a, "step", "end", "End a step", "Ended"))
	cmd.Long = `A step is a graph that runs a function, so workers serve it with the graph commands.
Whatever is made with --step NAME goes when the step ends, its owner dies or its ttl runs out.`
	cmd.Example = `  dfnode step start train/1 train --argument 1
  dfnode step wait train/1
  dfnode step end train/1`
	return cmd
}

func stepStartCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "start NAME FUNCTION", Short: "Start a run of a function",
		Example: "  dfnode step start train/1 train --ttl 10m\n  dfnode step start train/2 train --job llm --owner chief",
		Args:    core.Arguments(2, 2),
	}
	readOptions := graphOptionFlags(cmd)
	return onGraph(a, cmd, func(ctx context.Context, s *core.Session, g *client.Graph, rest []string) error {
		options, err := readOptions(s)
		if err != nil {
			return err
		}
		return core.StepIn(ctx, a, s, func(ctx context.Context) error {
			_, err := s.StartStep(ctx, g.Name(), rest[0], options)
			return err
		}, map[string]any{"name": g.Name(), "function": rest[0]}, "Step "+core.Label(g.Name())+" runs "+core.Label(rest[0])+".")
	})
}
