package barrier

import (
	"context"
	"errors"
	"fmt"
	"io"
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
		Use:   "insert NAME --component I [FILE]",
		Short: "Give keys a value for one component",
		Long: `Read lines such as {"key":"a","value":[1,2]} from FILE or standard input, and insert them.

Input that fits one request (250,000 keys, and 17 MiB once packed) is inserted whole or not
at all. Larger input goes in several inserts; an error then says how many lines went in.`,
		Example: `  echo '{"key":"a","value":[[1,2,3],[4,5,6]]}' | dfnode barrier insert pairs --component 0
  dfnode barrier insert pairs --component 1 labels.jsonl --skip-duplicates
  tail -f rewards.jsonl | dfnode barrier insert rollouts --component 1 --flush-every 100ms`,
		Args: core.Arguments(1, 2), ValidArgsFunction: completeBarrier(cobra.ShellCompDirectiveDefault),
	}
	in := &inserter{}
	cmd.Flags().IntVar(&in.component, "component", 0, "the component, counted from 0")
	cmd.Flags().BoolVar(&in.skipDuplicates, "skip-duplicates", false, "pass over keys that have this component, or were completed within the duplicate window")
	cmd.Flags().Var(&in.flushEvery, "flush-every", "insert the lines read so far this often, for a pipe that stays open")
	_ = cmd.MarkFlagRequired("component")
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, rest []string) error {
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
		if in.skipDuplicates {
			skipped = ", and skipped " + core.Count(in.skipped.Load(), "duplicate")
		}
		a.Out.Result(in.totals(), "Inserted %s%s.", core.Count(in.inserted.Load(), "value"), skipped)
		return nil
	})
}

// inserter streams lines into one component.
type inserter struct {
	component      int
	skipDuplicates bool
	flushEvery     core.Duration

	barrier *client.Barrier
	spec    tensor.Spec
	limit   func(context.Context) (context.Context, context.CancelFunc)
	mayWait bool

	pending chunk
	// lastLine is the last line inserted, or 0.
	lastLine int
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
	if in.component < 0 || in.component >= len(info.Components) {
		return fault.Invalid.Errorf("component %d is out of range: barrier %q has components 0 to %d", in.component, info.Name, len(info.Components)-1)
	}
	in.barrier, in.spec, in.limit = b, info.Components[in.component], s.Call
	if in.mayWait = info.Capacity > 0; in.mayWait {
		in.limit = s.Wait
	}
	return nil
}

func (in *inserter) run(ctx context.Context, input io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Reading has its own goroutine, since nothing can interrupt a read of standard input.
	entries := make(chan entry, 4)
	go readEntries(ctx, input, in.spec, entries)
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
func readEntries(ctx context.Context, input io.Reader, spec tensor.Spec, entries chan<- entry) {
	lines, parser := core.NewLineReader(input, core.MaxLineBytes), tensorjson.NewParser(spec, wholeChunkBytes)
	for e := (entry{}); e.err == nil; {
		text, err := lines.Next()
		if e = (entry{line: lines.Number, err: err}); err == nil {
			if e.key, e.value, err = parser.ParseKeyed(text); errors.Is(err, tensorjson.ErrTooLarge) {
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
	bytes, room := e.requestBytes(in.spec), wholeChunkBytes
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
	in.pending.add(e, bytes)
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
	c, skipped := &in.pending, 0
	if in.skipDuplicates {
		skipped, err = in.barrier.InsertSkippingDuplicates(ctx, in.component, c.keys, c.values)
	} else {
		err = in.barrier.Insert(ctx, in.component, c.keys, c.values)
	}
	if err != nil {
		return in.failure(err, c.linesAtFault(err))
	}
	in.inserted.Add(int64(len(c.keys) - skipped))
	in.skipped.Add(int64(skipped))
	if len(c.lines) > 0 {
		in.lastLine = c.lines[len(c.lines)-1]
	}
	c.reset()
	return nil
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
		unknown := fmt.Sprintf("lines %d to %d went in either all or not at all", open[0], open[len(open)-1])
		if in.lastLine > 0 {
			unknown = progress + "; " + unknown
		}
		progress = unknown
	}
	return core.WithFields(fmt.Errorf("%w; %s", err, progress), fields)
}

func (in *inserter) totals() map[string]any {
	return map[string]any{"inserted": in.inserted.Load(), "skipped": in.skipped.Load()}
}

func (in *inserter) showProgress(ctx context.Context, show func(string) bool) {
	for {
		line := fmt.Sprintf("Read %s, inserted %s", core.Count(in.read.Load(), "line"), core.Count(in.inserted.Load(), "value"))
		switch sending := in.sending.Load(); {
		case sending && in.mayWait:
			if info, err := in.barrier.Info(ctx); err == nil && info.WaitingInserts > 0 {
				line = fmt.Sprintf("Waiting for room: %d ready, %d leased, capacity %d. %s", info.Ready, info.Leased, info.Capacity, line)
			}
		case !sending && in.flushEvery == 0 && in.inserted.Load() == 0:
			line += "; waiting for the end of input"
		}
		if !show(line) {
			return
		}
	}
}
