package graph

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

func graphClaimCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "claim NAME", Short: "Wait for a ready node, and lease it",
		Long: `Wait for a ready node, and print it with its inputs and a token. The claim belongs to the token,
and outlives this command. This fails with exit code 4 once every node is completed or dead, and
with 5 once one has failed.`,
		Example: "  dfnode graph claim build --lease 10m --json\n  dfnode graph claim eval --task gpu17 --device /job:worker/task:0/device:GPU:1",
		Args:    core.Arguments(1, 1),
	}
	var options client.ClaimOptions
	flags := cmd.Flags()
	flags.Var((*core.Duration)(&options.Lease), "lease", "the node is offered again unless the claim ends or is extended within this time (default 1m)")
	flags.StringVar(&options.Worker, "worker", "", "name the claimant in listings and traces (default: the task's name)")
	task := flags.String("task", "", "claim as this task of the graph's job (default within that job: $DFNODE_TASK)")
	flags.StringVar(&options.Device, "device", "", "of the task's devices, use only this one")
	return onGraph(a, core.Fenced(cmd), func(ctx context.Context, s *core.Session, g *client.Graph, _ []string) (err error) {
		if cmd.Flag("lease").Changed && options.Lease == 0 {
			return fault.Invalid.Errorf("--lease must be longer than zero")
		}
		if options.Task, err = claimingTask(ctx, s, g, *task); err != nil {
			return err
		}
		return a.Out.Consume(ctx, func(ctx context.Context) error {
			ctx, cancel := s.Wait(ctx)
			defer cancel()
			claim, err := g.Claim(ctx, options)
			if err != nil {
				return err
			}
			printClaim(a, claim)
			if err := a.Out.Flush(); err != nil {
				// That spends the attempt, as the end of the lease would, but spares the wait.
				call, cancel := s.Call(context.WithoutCancel(ctx))
				defer cancel()
				_ = claim.Retry(call, err.Error())
				return fmt.Errorf("%w; node %q has spent an attempt", err, claim.Node.Name)
			}
			return nil
		})
	})
}

// claimingTask returns the task that was named, or else the one that this command runs under if it is of
// the graph's job, or else nil.
func claimingTask(ctx context.Context, s *core.Session, g *client.Graph, named string) (*client.Task, error) {
	name := cmp.Or(named, os.Getenv("DFNODE_TASK"))
	if name == "" {
		return nil, nil
	}
	ctx, cancel := s.Call(ctx)
	defer cancel()
	info, err := g.Info(ctx)
	if job := info.Options.Job; err == nil && (named != "" || job != "" && job == os.Getenv("DFNODE_JOB")) {
		return s.Job(job).Task(name, 0), core.CheckFence(ctx, s.Job(job))
	}
	return nil, err
}

func typedValues(values []tensor.Tensor) []map[string]any {
	described := make([]map[string]any, len(values))
	for i, value := range values {
		described[i] = core.ValueFields(value.Spec(), value)
	}
	return described
}

// valueCells adds a row for each value, in the form that --value reads.
func valueCells(table *core.Table, what string, values []tensor.Tensor) {
	for _, value := range values {
		table.Cells(what, value.DType().String()+"="+core.ValueCell(value))
	}
}

type claimInputJSON struct {
	Name   string           `json:"name"`
	Values []map[string]any `json:"values"`
}

type claimJSON struct {
	Node         string               `json:"node"`
	Token        uint64               `json:"token"`
	Kind         client.GraphNodeKind `json:"kind"`
	Attempt      int                  `json:"attempt"`
	LeaseSeconds float64              `json:"lease_seconds"`
	Inputs       []claimInputJSON     `json:"inputs"`
	Arguments    []map[string]any     `json:"arguments"`
	Op           string               `json:"op,omitempty"`
	Device       string               `json:"device,omitempty"`
	Source       string               `json:"source,omitempty"`
}

func printClaim(a *core.App, c *client.Claim) {
	if a.Out.JSON {
		inputs := make([]claimInputJSON, len(c.Inputs))
		for i, input := range c.Inputs {
			inputs[i] = claimInputJSON{input.Name, typedValues(input.Values)}
		}
		a.Out.Object(claimJSON{
			Node: c.Node.Name, Token: c.Token, Kind: c.Node.Kind, Attempt: c.Attempt, LeaseSeconds: c.Lease.Seconds(),
			Inputs: inputs, Arguments: typedValues(c.Arguments), Op: c.Node.Op, Device: c.Device, Source: c.Node.Source,
		})
		return
	}
	table := a.Out.Table()
	table.Cells("node", core.Label(c.Node.Name))
	table.Cells("token", c.Token)
	table.Cells("kind", c.Node.Kind)
	table.Cells("attempt", c.Attempt)
	table.Cells("lease", c.Lease)
	textCells(table, "op", c.Node.Op, "device", c.Device, "source", c.Node.Source)
	valueCells(table, "argument", c.Arguments)
	for _, input := range c.Inputs {
		if len(input.Values) == 0 {
			table.Cells("input "+core.Label(input.Name), "no values")
		}
		valueCells(table, "input "+core.Label(input.Name), input.Values)
	}
	_ = table.Flush() // the failure sticks, and App.Run reports it
}

// textCells adds a row for each pair of a heading and a user's text that is not empty.
func textCells(table *core.Table, pairs ...string) {
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[1] != "" {
			table.Cells(pairs[0], core.Printable(pairs[1]))
		}
	}
}

// onClaim makes a command of one call, whose first arguments name a graph and a node. Run returns what it did.
func onClaim(a *core.App, cmd *cobra.Command, run func(ctx context.Context, claim *client.Claim, rest []string) (string, error)) *cobra.Command {
	token := cmd.Flags().Uint64("token", 0, "the token that claim printed")
	_ = cmd.MarkFlagRequired("token")
	return onGraph(a, cmd, func(ctx context.Context, s *core.Session, g *client.Graph, rest []string) error {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		done, err := run(ctx, g.Claimed(rest[0], *token), rest[1:])
		if err == nil {
			a.Out.Result(map[string]any{"node": rest[0], "token": *token}, "Node %s %s.", core.Label(rest[0]), done)
		}
		return err
	})
}

func graphCompleteCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "complete NAME NODE --token T", Short: "End a claim with success",
		Long: `End a claim with success. This fails, and changes nothing, if the claim has ended.
A switch needs --branch. A switch or merge without --value passes its input on.`,
		Example: `  dfnode graph complete build a --token 7 --value 'float32=[0.5,1]' --value /ckpt/40
  dfnode graph complete build gate --token 9 --branch 1`,
		Args: core.Arguments(2, 2),
	}
	branch := cmd.Flags().Int("branch", 0, "the live output of a switch: 0 or 1")
	values := cmd.Flags().StringArray("value", nil, "`[DTYPE=]VALUE` of a tensor for the node's successors; repeat for each")
	return onClaim(a, cmd, func(ctx context.Context, claim *client.Claim, _ []string) (_ string, err error) {
		var result client.GraphResult
		if cmd.Flag("branch").Changed {
			result.Branch = branch
		}
		if result.Values, err = parseTypedValues("--value", *values); err != nil {
			return "", err
		}
		return "is completed", claim.Complete(ctx, result)
	})
}

func graphFailCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "fail NAME NODE --token T", Short: "End a claim with an error",
		Long:    "End a claim with an error. Unless the node is offered again, the graph fails, and no further node starts.",
		Example: `  dfnode graph fail build a --token 7 --message "out of memory" --retry`,
		Args:    core.Arguments(2, 2),
	}
	message := cmd.Flags().String("message", "", "what went wrong")
	retry := cmd.Flags().Bool("retry", false, "offer the node again, if it has attempts left")
	return onClaim(a, cmd, func(ctx context.Context, claim *client.Claim, _ []string) (string, error) {
		if *retry {
			return "is offered again, if it has attempts left", claim.Retry(ctx, *message)
		}
		return "has failed", claim.Fail(ctx, *message)
	})
}

func graphExtendCommand(a *core.App) *cobra.Command {
	return onClaim(a, &cobra.Command{
		Use: "extend NAME NODE DURATION --token T", Short: "Make a claim last at least this long from now",
		Example: "  dfnode graph extend build a 10m --token 7",
		Args:    core.Arguments(3, 3),
	}, func(ctx context.Context, claim *client.Claim, rest []string) (string, error) {
		var d core.Duration
		if err := d.Set(rest[0]); err != nil {
			return "", fault.Invalid.Errorf("%.40q: %v", rest[0], err)
		}
		return fmt.Sprintf("is held for at least %v more", time.Duration(d)), claim.Extend(ctx, time.Duration(d))
	})
}
