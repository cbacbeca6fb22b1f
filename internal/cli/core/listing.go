package core

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/dustin/go-humanize"
)

// PreviewRows is how many incomplete keys, and set-aside tuples, a summary lists.
const PreviewRows = 10

// PrintRows prints the first items of a listing. Row gives an item's JSON and its cells.
func PrintRows[Item any](ctx context.Context, s *Session, table *Table, items func(context.Context) iter.Seq2[Item, error], most uint, row func(Item) (any, []any)) error {
	err := eachUpTo(ctx, s, items, most, func(item Item) error {
		value, cells := row(item)
		return table.Row(value, cells...)
	})
	return cmp.Or(err, table.Flush())
}

// Preview prints the first items of a listing for people, or returns them for the JSON summary.
func Preview[Item any](ctx context.Context, s *Session, table *Table, items func(context.Context) iter.Seq2[Item, error], most uint, row func(Item) (any, []any)) (values []any, err error) {
	if !table.out.JSON {
		fmt.Fprintln(table.out)
		return nil, PrintRows(ctx, s, table, items, most, row)
	}
	err = eachUpTo(ctx, s, items, most, func(item Item) error {
		value, _ := row(item)
		values = append(values, value)
		return nil
	})
	return values, err
}

// PrintRest says how many items a preview left out, and which flag lists them.
func PrintRest(a *App, total int, shown uint, flag string) {
	if !a.Out.JSON && uint(total) > shown {
		fmt.Fprintf(a.Out, "and %s more; %s lists them all\n", humanize.Comma(int64(uint(total)-shown)), flag)
	}
}

// PrintListing prints all the items whose names start with the optional PREFIX argument.
func PrintListing[Item any](
	ctx context.Context, a *App, s *Session, what string, header []any, args []string,
	list func(ctx context.Context, prefix string) iter.Seq2[Item, error], row func(Item) (any, []any),
) error {
	table := a.Out.Table(header...)
	items := func(ctx context.Context) iter.Seq2[Item, error] { return list(ctx, strings.Join(args, "")) }
	err := PrintRows(ctx, s, table, items, ^uint(0), row)
	if err == nil && table.Rows == 0 && !a.Out.JSON {
		fmt.Fprintf(a.Console, "No %s.\n", what)
	}
	return err
}

func eachUpTo[Item any](ctx context.Context, s *Session, items func(context.Context) iter.Seq2[Item, error], most uint, visit func(Item) error) error {
	return Each(ctx, s.CallLimit, items, func(item Item) error {
		if most == 0 {
			return ErrEnough
		}
		most--
		return visit(item)
	})
}
