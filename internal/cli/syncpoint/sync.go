// Package syncpoint holds dfnode sync.
package syncpoint

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/wait"
)

// namesInLine is how many parties of each kind a line of text names.
const namesInLine = 8

type syncFlags struct {
	id, job, value    string
	parties           int
	among             []string
	generation, round uint64
	retention         core.Duration
	gather, show      bool
	unfenced          bool
}

// Command returns dfnode sync.
func Command(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync NAME --as ID [--parties N | --among A,B,C | --job JOB]",
		Short: "Wait at a sync point until every party has arrived",
		Long: `Wait at a sync point until every party has arrived. Calls with one ID count once, and a call
after the release starts the next round. A call that times out or is interrupted is not counted.

Under "dfnode run", a bare "dfnode sync NAME" waits for every task of the generation.`,
		Example: `  dfnode sync start --parties 4 --as "$HOSTNAME"
  dfnode sync epoch --among a,b,c --as a --round 7 --timeout 5m
  dfnode sync peers --parties 2 --as a --value 10.0.0.1:9000 --gather
  dfnode sync start --show`,
		Args: core.Arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	var f syncFlags
	flags := cmd.Flags()
	flags.StringVar(&f.id, "as", "", "the `ID` of this party (default in a job: $DFNODE_TASK)")
	flags.IntVar(&f.parties, "parties", 0, "wait for any so many different IDs")
	flags.StringSliceVar(&f.among, "among", nil, "wait for these `IDs`, which in a job are names of tasks")
	flags.StringVar(&f.job, "job", "", "use this job's sync point (default without --parties or --among: $DFNODE_JOB)")
	flags.Uint64Var(&f.generation, "generation", 0, "use this generation's sync point (default: $DFNODE_GENERATION, or the latest if all its tasks are awaited)")
	flags.Uint64Var(&f.round, "round", 0, "the round to join, which makes the call safe to repeat")
	flags.StringVar(&f.value, "value", "", "a value for the other parties to gather")
	flags.BoolVar(&f.gather, "gather", false, "print every party with its value")
	flags.Var(&f.retention, "retention", "how long released rounds are remembered once nobody waits (default 1h)")
	flags.BoolVar(&f.show, "show", false, "do not arrive: show who waits and who is missing")
	cmd.MarkFlagsMutuallyExclusive("parties", "among")
	return a.ClientCommand(core.Fenced(cmd), func(ctx context.Context, s *core.Session, args []string) error {
		f.unfenced = core.IsUnfenced(cmd)
		if cmd.Flag("parties").Changed && f.parties < 1 {
			return fault.Invalid.Errorf("--parties is %d; it must be at least 1", f.parties)
		}
		point, err := f.point(ctx, s, args[0])
		switch {
		case err != nil:
			return err
		case f.show:
			return showSyncPoint(ctx, a, s, point)
		case f.id == "":
			return fault.Invalid.Errorf("--as must say who arrives")
		}
		options := []client.SyncOption{client.WithParties(f.parties), client.WithRetention(time.Duration(f.retention))}
		if among := core.Trimmed(f.among); len(among) > 0 {
			options = append(options, client.Among(among...))
		}
		if cmd.Flag("round").Changed {
			options = append(options, client.InRound(f.round))
		}
		return arriveAt(ctx, a, s, point, f, options)
	})
}

// point takes the job from the environment only when no parties are given, so that a job's command
// can still meet outsiders.
func (f *syncFlags) point(ctx context.Context, s *core.Session, name string) (*client.SyncPoint, error) {
	everyone, ownJob := f.parties == 0 && len(f.among) == 0, os.Getenv("DFNODE_JOB")
	if everyone {
		f.job = cmp.Or(f.job, ownJob)
	}
	switch {
	case f.job == "" && f.generation != 0:
		return nil, fault.Invalid.Errorf("--generation needs --job")
	case f.job == "" && everyone && !f.show:
		return nil, fault.Invalid.Errorf("say whom to wait for, with --parties, --among or --job")
	case f.job == "":
		return s.SyncPoint(name), nil
	case f.job == ownJob:
		inherited, _ := strconv.ParseUint(os.Getenv("DFNODE_GENERATION"), 10, 64)
		if f.unfenced {
			inherited = 0
		}
		f.id, f.generation = cmp.Or(f.id, os.Getenv("DFNODE_TASK")), cmp.Or(f.generation, inherited)
	}
	job := s.Job(f.job)
	if everyone && f.generation == 0 {
		ctx, cancel := s.Call(ctx)
		defer cancel()
		info, err := job.Info(ctx)
		if err != nil {
			return nil, err
		}
		if f.generation = info.Generation; f.generation == 0 && !f.show {
			return nil, fault.Precondition.Errorf("job %q has not formed, so it has no members to wait for", f.job)
		}
	}
	return job.SyncPoint(f.generation, name), nil
}

func arriveAt(ctx context.Context, a *core.App, s *core.Session, point *client.SyncPoint, f syncFlags, options []client.SyncOption) error {
	stop := a.Console.Live(ctx, func(ctx context.Context, show func(string) bool) {
		// Asking now and then spares the leader a reply to every party for each arrival.
		for again := true; again; again = wait.For(ctx, time.Second) {
			if info, err := point.Info(ctx, namesInLine); err == nil && info.Arrived > 0 {
				show("Waiting: " + Standing(info))
			}
		}
	})
	wait, cancel := s.Wait(ctx)
	defer cancel()
	round, err := point.Contribute(wait, f.id, []byte(f.value), options...)
	stop()
	if err != nil {
		return err
	}
	if !f.gather {
		a.Out.Result(map[string]any{"round": round}, "Round %d released.", round)
		return nil
	}
	call, cancel := s.Call(context.WithoutCancel(ctx)) // a party that has been counted stays for the values
	defer cancel()
	parties, err := point.Values(call, round)
	if err != nil {
		return core.TookEffect("cannot read the values of round %d: %v", round, err)
	}
	table := a.Out.Table("ID", "VALUE")
	for _, party := range parties {
		_ = table.Row(map[string]any{"round": round, "id": party.ID, "value": core.BytesJSON(party.Value)}, core.Label(party.ID), core.Label(string(party.Value)))
	}
	return table.Flush()
}

func showSyncPoint(ctx context.Context, a *core.App, s *core.Session, point *client.SyncPoint) error {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	info, err := point.Info(ctx, 0)
	switch {
	case err != nil:
		return err
	case info.Arrived == 0:
		a.Out.Result(SyncJSON(info), "Nobody waits; the next round is %d.", info.Round)
		return nil
	}
	a.Out.Result(SyncJSON(info), "Round %d has %d of %d parties, after %v.", info.Round, info.Arrived, info.Parties, core.Age(info.Age))
	if a.Out.JSON {
		return nil
	}
	table := a.Out.Table("PARTY", "STATE")
	for _, m := range info.Missing {
		table.Cells(core.Label(m.ID), "missing: "+absence(m))
	}
	for _, id := range info.Waiting {
		table.Cells(core.Label(id), "waiting")
	}
	return table.Flush()
}

// Standing says in one line how an open round stands.
func Standing(info client.SyncPointInfo) string {
	line := fmt.Sprintf("round %d has %d of %d parties", info.Round, info.Arrived, info.Parties)
	if len(info.Missing) == 0 {
		return line + ": " + core.Labels(info.Waiting) + more(info.Arrived-len(info.Waiting))
	}
	missing := make([]string, len(info.Missing))
	for i, m := range info.Missing {
		missing[i] = fmt.Sprintf("%s (%s)", core.Label(m.ID), absence(m))
	}
	return line + "; missing " + strings.Join(missing, ", ") + more(info.Parties-info.Arrived-len(missing))
}

func absence(m client.MissingParty) string {
	text := strings.ReplaceAll(cmp.Or(string(m.Absence), "not arrived"), "_", " ")
	if m.Rank != nil {
		text = fmt.Sprintf("rank %d, %s", *m.Rank, text)
	}
	if len(m.WaitingAt) > 0 {
		text += ", waiting at " + core.Labels(m.WaitingAt)
	}
	return text
}

func more(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}

// SyncJSON returns a sync point as the commands print it.
func SyncJSON(info client.SyncPointInfo) map[string]any {
	missing := make([]any, len(info.Missing))
	for i, m := range info.Missing {
		missing[i] = map[string]any{"id": m.ID, "absence": m.Absence, "rank": m.Rank, "waiting_at": orEmpty(m.WaitingAt)}
	}
	return map[string]any{
		"name": info.Name, "generation": info.Generation, "round": info.Round, "parties": info.Parties, "arrived": info.Arrived,
		"waiting": orEmpty(info.Waiting), "missing": missing, "age_seconds": info.Age.Seconds(),
	}
}

// orEmpty makes JSON say [] and not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
