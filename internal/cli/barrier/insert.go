package barrier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

func insertCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "insert NAME [--component C] [--lease LEASE] [FILE]",
		Short: "Give keys values",
		Long: `Read lines such as {"key":"p1/0","group":"p1","version":3,"values":{"tokens":[1,2]}} from FILE or
standard input, and insert them. With --component, lines are like {"key":"a","value":[1,2]}.
Input that fits one request (250,000 keys, and 17 MiB once packed) is inserted whole or not
at all. Larger input goes in several inserts; an error then says how many lines went in.`,
		Example: `  echo '{"key":"a","value":[[1,2,3],[4,5,6]]}' | dfnode barrier insert pairs --component 0
  dfnode barrier insert pairs --component 1 labels.jsonl --skip-duplicates
  tail -f rewards.jsonl | dfnode barrier insert rollouts --component 1 --flush-every 100ms`,
		Args: core.Arguments(1, 2), ValidArgsFunction: completeBarrier(cobra.ShellCompDirectiveDefault),
	}
	in := &inserter{}
	cmd.Flags().StringVar(&in.label, "component", "", "the one `component` of every line, by its name or its number from 0")
	token := cmd.Flags().String("lease", "", "the `lease` of a claim, whose keys this settles")
	cmd.Flags().BoolVar(&in.skipDuplicates, "skip-duplicates", false, "pass over keys that have this component, or were completed within the duplicate window")
	cmd.Flags().Var(&in.flushEvery, "flush-every", "insert the lines read so far this often, for a pipe that stays open")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, rest []string) error {
		if cmd.Flag("lease").Changed {
			var err error
			if in.claim, err = parseLease(b, *token); err != nil {
				return err
			}
		}
		input, err := a.OpenInput(rest)
		if err != nil {
			return err
		}
		defer input.Close()
		if err := in.prepare(ctx, s, b); err != nil {
			return err
		}
		if len(rest) == 0 && core.IsTerminal(a.Stdin) {
			fmt.Fprintln(a.Console, `Type lines such as {"key":"a","value":1}, then Ctrl-D.`)
		} else {
			defer a.Console.Live(ctx, in.showProgress)()
		}
		if err := in.run(ctx, input); err != nil {
			return err
		}
		skipped := ""
		if in.late > 0 || in.claim != nil && in.skipped.Load() > 0 {
			skipped = ", and skipped " + core.Count(in.skipped.Load(), "key")
		} else if in.skipDuplicates {
			skipped = ", and skipped " + core.Count(in.skipped.Load(), "duplicate")
		}
		a.Out.Result(in.totals(), "Inserted %s%s.", core.Count(in.inserted.Load(), "value"), skipped)
		return nil
	})
}

// inserter streams lines into a barrier.
type inserter struct {
	label          string
	claim          *client.Lease
	skipDuplicates bool
	flushEvery     core.Duration

	barrier            *client.Barrier
	specs              []tensor.Spec
	labels             []string
	component          int // that of label, or -1
	limit              func(context.Context) (context.Context, context.CancelFunc)
	mayWait, versioned bool

	pending chunk
	// lastLine is the last line inserted, or 0.
	lastLine, late int
	// The live line reads these.
	read, inserted, skipped atomic.Int64
	sending                 atomic.Bool
}

// prepare learns how to parse the values.
func (in *inserter) prepare(ctx context.Context, s *core.Session, b *client.Barrier) error {
	ctx, cancel := s.Call(ctx)
	defer cancel()
	info, err := b.Info(ctx)
	if err != nil {
		return err
	}
	in.barrier, in.specs, in.labels, in.limit, in.component = b, info.Components, labels(info), s.Call, -1
	if in.versioned = info.MinVersion > 0 || len(info.ComponentNames) > 0; in.label != "" {
		if in.component, err = in.find(in.label); err != nil {
			return fault.Invalid.Errorf("%v", err)
		}
	}
	if in.mayWait = info.Capacity+info.IncompleteCapacity > 0 && in.claim == nil; in.mayWait {
		in.limit = s.Wait
	}
	return nil
}

func (in *inserter) find(label string) (int, error) {
	number, err := strconv.Atoi(label)
	switch component := slices.Index(in.labels, label); {
	case component >= 0:
		return component, nil
	case err != nil:
		return 0, fmt.Errorf("barrier %q has no component %.80q, only %s", in.barrier.Name(), label, strings.Join(in.labels, ", "))
	case number < 0 || number >= len(in.labels):
		return 0, fmt.Errorf("component %d is out of range: barrier %q has components 0 to %d", number, in.barrier.Name(), len(in.labels)-1)
	}
	return number, nil
}

// plain reports whether the pending lines need nothing that format level 1 lacks.
func (in *inserter) plain() bool { return in.component >= 0 && in.claim == nil && !in.pending.labelled }

func (in *inserter) run(ctx context.Context, input io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Reading has its own goroutine, since nothing can interrupt a read of standard input.
	entries := make(chan entry, 4)
	go readEntries(ctx, input, tensorjson.NewRowParser(in.specs, in.find, in.component, wholeChunkBytes), entries)
	ticks := time.Tick(time.Duration(in.flushEvery)) // nil, and so silent, for zero
	for {
		var err error
		select {
		case e := <-entries:
			if errors.Is(e.err, io.EOF) {
				return in.finish(ctx)
			}
			err = in.add(ctx, e)
		case <-ticks:
			if len(in.pending.keys) > 0 {
				err = in.send(ctx)
			}
		case <-ctx.Done():
			err = in.failure(fault.Withdrawn.Errorf("interrupted"), nil)
		}
		if err != nil {
			return err
		}
	}
}

// readEntries ends with an entry that holds an error or io.EOF.
func readEntries(ctx context.Context, input io.Reader, parser *tensorjson.RowParser, entries chan<- entry) {
	lines := core.NewLineReader(input, core.MaxLineBytes)
	for e := (entry{}); e.err == nil; {
		text, err := lines.Next()
		if e = (entry{line: lines.Number, err: err}); err == nil {
			if e.Row, err = parser.Parse(text); errors.Is(err, tensorjson.ErrTooLarge) {
				e.err = fault.Limit.Errorf("%v", err)
			} else if err != nil {
				e.err = fault.Invalid.Errorf("%v", err)
			}
		}
		select {
		case entries <- e:
		case <-ctx.Done():
			return
		}
	}
}

func (in *inserter) add(ctx context.Context, e entry) error {
	if e.err != nil {
		return in.failure(e.err, []int{e.line})
	}
	bytes, room := e.requestBytes(in.specs, in.plain() && e.Group == "" && e.Version == 0), wholeChunkBytes
	if in.component < 0 {
		room -= columnBytes * len(in.specs)
	}
	if bytes > room {
		return in.failure(fault.Limit.Errorf("its key and value take %d bytes, over the request limit of %d", bytes, room), []int{e.line})
	}
	if in.lastLine > 0 {
		room = laterChunkBytes
	}
	if keys := len(in.pending.keys); keys == wire.MaxKeys || keys > 0 && in.pending.bytes+bytes > room {
		if err := in.send(ctx); err != nil {
			return err
		}
	}
	in.pending.add(e, bytes, in.component < 0)
	in.read.Add(1)
	return nil
}

// finish sends what is left. An empty input is an insert too, which a cancelled barrier refuses.
func (in *inserter) finish(ctx context.Context) error {
	if len(in.pending.keys) == 0 && in.lastLine > 0 {
		return nil
	}
	return in.send(ctx)
}

func (in *inserter) send(ctx context.Context) (err error) {
	ctx, cancel := in.limit(ctx)
	defer cancel()
	in.sending.Store(true)
	defer in.sending.Store(false)
	c := &in.pending
	done, err := in.insert(ctx)
	if err != nil {
		return in.failure(err, c.linesAtFault(err))
	}
	in.inserted.Add(int64(len(c.keys) - done.Skipped))
	in.skipped.Add(int64(done.Skipped))
	in.late, in.lastLine = in.late+done.Late, max(in.lastLine, c.last)
	c.reset()
	return nil
}

func (in *inserter) insert(ctx context.Context) (done client.Inserted, err error) {
	c := &in.pending
	rows := c.rows(in.labels)
	switch rows.SkipDuplicates = in.skipDuplicates; {
	case in.claim != nil:
		return in.claim.Insert(ctx, rows)
	case !in.plain() || in.versioned:
		return in.barrier.InsertRows(ctx, rows)
	case in.skipDuplicates:
		done.Skipped, err = in.barrier.InsertSkippingDuplicates(ctx, in.component, c.keys, c.values(in.component))
		return done, err
	}
	return done, in.barrier.Insert(ctx, in.component, c.keys, c.values(in.component))
}

// failure adds to an error the lines at fault, if known, and how much of the input went in.
func (in *inserter) failure(err error, lines []int) error {
	fields := in.totals()
	fields["inserted_through_line"] = in.lastLine
	switch len(lines) {
	case 1:
		err, fields["line"] = fmt.Errorf("line %d: %w", lines[0], err), lines[0]
	case 2:
		err, fields["line"] = fmt.Errorf("line %d, and again line %d: %w", lines[0], lines[1], err), lines[0]
	}
	progress := "nothing was inserted"
	if in.lastLine > 0 {
		progress = fmt.Sprintf("inserted %s, from lines 1 to %d", core.Count(in.inserted.Load(), "value"), in.lastLine)
	}
	if open := in.pending.lines; errors.Is(err, client.ErrOutcomeUnknown) && len(open) > 0 {
		unknown := fmt.Sprintf("lines %d to %d went in either all or not at all", open[0], in.pending.last)
		if in.lastLine > 0 {
			unknown = progress + "; " + unknown
		}
		progress = unknown
	}
	return core.WithFields(fmt.Errorf("%w; %s", err, progress), fields)
}

func (in *inserter) totals() map[string]any {
	totals := map[string]any{"inserted": in.inserted.Load(), "skipped": in.skipped.Load()}
	if in.late > 0 {
		totals["late"] = in.late
	}
	return totals
}

func (in *inserter) showProgress(ctx context.Context, show func(string) bool) {
	for {
		line := fmt.Sprintf("Read %s, inserted %s", core.Count(in.read.Load(), "line"), core.Count(in.inserted.Load(), "value"))
		switch sending := in.sending.Load(); {
		case sending && in.mayWait:
			if info, err := in.barrier.Info(ctx); err == nil && info.WaitingInserts > 0 {
				line = fmt.Sprintf("Waiting for room: %s. %s", crowding(info), line)
			}
		case !sending && in.flushEvery == 0 && in.inserted.Load() == 0:
			line += "; waiting for the end of input"
		}
		if !show(line) {
			return
		}
	}
}

func crowding(info client.BarrierInfo) string {
	if info.Capacity == 0 || info.Ready+info.Leased < info.Capacity {
		return fmt.Sprintf("%d incomplete, capacity %d", info.Incomplete, info.IncompleteCapacity)
	}
	return fmt.Sprintf("%d ready, %d leased, capacity %d", info.Ready, info.Leased, info.Capacity)
}
