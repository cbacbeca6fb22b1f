package barrier

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
)

type takeFlags struct {
	count, maxUnsettled          int
	smallBatch, follow, setAside bool
	lease, maxWait               core.Duration
	maxBytes                     core.ByteSize
}

func takeCommand(a *core.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "take NAME [-n COUNT]",
		Short: "Remove and print the oldest ready tuples",
		Long: `Remove and print the oldest ready tuples, waiting in line until there are enough.
This fails once a closed barrier can no longer supply them.

A take that times out, is interrupted or has nowhere to print has consumed nothing. Tuples
printed without --lease are gone from the barrier, whatever becomes of their reader.`,
		Example: `  dfnode barrier take pairs -n 32 --timeout 1m
  dfnode barrier take pairs -n 32 --lease 30s --json
  dfnode barrier take pairs -n 256 --max-wait 100ms --follow --json`,
		Args: core.Arguments(1, 1),
	}
	var f takeFlags
	flags := cmd.Flags()
	flags.IntVarP(&f.count, "count", "n", 1, "how many tuples to take at a time")
	flags.BoolVar(&f.smallBatch, "allow-small-batch", false, "accept fewer from a closed barrier")
	flags.Var(&f.lease, "lease", "the tuples go back unless acknowledged within this time")
	flags.Var(&f.maxWait, "max-wait", "after this long, which may be 0, accept however many are ready")
	flags.Var(&f.maxBytes, "max-bytes", "accept fewer, but at least one, to keep keys and values within this size")
	flags.BoolVar(&f.follow, "follow", false, "go on until the barrier is closed and drained")
	flags.IntVar(&f.maxUnsettled, "max-unsettled", defaultMaxUnsettled, "with --follow and --lease into a pipe, the most batches that its reader may hold at once")
	flags.BoolVar(&f.setAside, "set-aside", false, "take up to COUNT of the tuples that reached the delivery limit; never waits")
	for _, other := range []string{"allow-small-batch", "lease", "max-wait", "max-bytes", "follow"} {
		cmd.MarkFlagsMutuallyExclusive("set-aside", other)
	}
	return onBarrier(a, cmd, func(ctx context.Context, s *core.Session, b *client.Barrier, _ []string) error {
		if f.maxUnsettled < 1 {
			return fault.Invalid.Errorf("--max-unsettled is %d; it must be at least 1", f.maxUnsettled)
		}
		leased := cmd.Flag("lease").Changed
		t := &taker{
			session: s, out: a.Out, console: a.Console, barrier: b, count: f.count, options: f.options(cmd),
			printer: newTuplePrinter(a.Out.JSON, leased, f.setAside),
		}
		if f.setAside {
			return a.Out.Consume(ctx, t.setAside)
		}
		defer a.Console.Live(ctx, func(ctx context.Context, show func(string) bool) {
			for info, err := range b.Watch(ctx) {
				if err != nil || !show(waitingFor(f.count, info)) {
					return
				}
			}
		})()
		if !f.follow {
			return a.Out.Consume(ctx, t.once)
		}
		return a.Out.Consume(ctx, func(ctx context.Context) error {
			if !leased || !a.Out.Destination.HasReader() {
				return t.follow(ctx, func(*client.Lease) {})
			}
			p := &pacer{destination: a.Out.Destination, duration: time.Duration(f.lease), most: f.maxUnsettled}
			go p.run(ctx)
			return t.follow(ctx, func(lease *client.Lease) { p.follow(ctx, lease) })
		})
	})
}

func (f *takeFlags) options(cmd *cobra.Command) []client.TakeOption {
	options := []client.TakeOption{client.WithMaxBytes(int(f.maxBytes))}
	if f.smallBatch {
		options = append(options, client.WithAllowSmallBatch())
	}
	if cmd.Flag("lease").Changed {
		options = append(options, client.WithLease(time.Duration(f.lease)))
	}
	if cmd.Flag("max-wait").Changed {
		options = append(options, client.WithMaxWait(time.Duration(f.maxWait)))
	}
	return options
}

func waitingFor(tuples int, info client.BarrierInfo) string {
	line := fmt.Sprintf("Waiting for %s: %d ready, %d incomplete", core.Count(tuples, "tuple"), info.Ready, info.Incomplete)
	if info.Leased > 0 {
		line += fmt.Sprintf(", %d leased", info.Leased)
	}
	if info.WaitingTakes > 1 {
		line += fmt.Sprintf(", %d takes in line", info.WaitingTakes)
	}
	if info.Closed {
		line += ", closed"
	}
	return line
}

// tuplePrinter prints values in full, for people too, since a take leaves no other copy.
type tuplePrinter struct {
	table                    *core.Table
	json, leased, deliveries bool
	lines                    bytes.Buffer
}

func newTuplePrinter(json, leased, setAside bool) *tuplePrinter {
	p := &tuplePrinter{json: json, leased: leased, deliveries: leased || setAside}
	p.table = (&core.Output{Writer: bufio.NewWriter(&p.lines)}).Table(p.columns("LEASE", "POSITION", "DELIVERIES", "INDEX", "KEY", "VALUES")...)
	return p
}

// columns drops the leading cells that this kind of take lacks.
func (p *tuplePrinter) columns(cells ...any) []any {
	switch {
	case p.leased:
		return cells
	case p.deliveries:
		return cells[2:]
	}
	return cells[3:]
}

// text returns a line for each tuple, valid until the next call.
func (p *tuplePrinter) text(batch client.Batch) []byte {
	p.lines.Reset()
	for position, tuple := range batch.Tuples {
		if p.json {
			p.lines.Write(p.appendJSON(p.lines.AvailableBuffer(), tuple, batch.Lease.Token(), position))
			continue
		}
		values := core.Printable(string(appendValues(nil, tuple, "  ")))
		p.table.Cells(p.columns(batch.Lease.Token(), position, tuple.Deliveries, tuple.Index, core.Label(tuple.Key), values)...)
	}
	_ = p.table.Flush() // into memory
	return p.lines.Bytes()
}

func (p *tuplePrinter) appendJSON(text []byte, tuple client.Tuple, lease uint64, position int) []byte {
	text = strconv.AppendInt(append(text, `{"index":`...), tuple.Index, 10)
	text = tensorjson.AppendString(append(text, `,"key":`...), []byte(tuple.Key))
	text = append(appendValues(append(text, `,"values":[`...), tuple, ","), ']')
	if p.leased {
		text = fmt.Appendf(text, `,"lease":%d,"position":%d`, lease, position)
	}
	if p.deliveries {
		text = fmt.Appendf(text, `,"deliveries":%d`, tuple.Deliveries)
	}
	return append(text, "}\n"...)
}

func appendValues(text []byte, tuple client.Tuple, separator string) []byte {
	for i, value := range tuple.Values {
		if i > 0 {
			text = append(text, separator...)
		}
		text = tensorjson.Append(text, value)
	}
	return text
}
