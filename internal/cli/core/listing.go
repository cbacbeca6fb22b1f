package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/dustin/go-humanize"
)

// previewRows is how many incomplete keys, and set-aside tuples, a summary lists.
const previewRows = 10

// printRows prints the first items of a listing. Row gives an item's JSON and its cells.
func printRows[Item any](ctx context.Context, s *session, table *table, items func(context.Context) iter.Seq2[Item, error], most uint, row func(Item) (any, []any)) error {
	err := eachUpTo(ctx, s, items, most, func(item Item) error {
		value, cells := row(item)
		return table.row(value, cells...)
	})
	return cmp.Or(err, table.flush())
}

// preview prints the first items of a listing for people, or returns them for the JSON summary.
func preview[Item any](ctx context.Context, s *session, table *table, items func(context.Context) iter.Seq2[Item, error], most uint, row func(Item) (any, []any)) (values []any, err error) {
	if !table.out.json {
		fmt.Fprintln(table.out)
		return nil, printRows(ctx, s, table, items, most, row)
	}
	err = eachUpTo(ctx, s, items, most, func(item Item) error {
		value, _ := row(item)
		values = append(values, value)
		return nil
	})
	return values, err
}

func printRest(a *app, total int, shown uint, flag string) {
	if !a.out.json && uint(total) > shown {
		fmt.Fprintf(a.out, "and %s more; %s lists them all\n", humanize.Comma(int64(uint(total)-shown)), flag)
	}
}

// printListing prints all the items whose names start with the optional PREFIX argument.
func printListing[Item any](
	ctx context.Context, a *app, s *session, what string, header []any, args []string,
	list func(ctx context.Context, prefix string) iter.Seq2[Item, error], row func(Item) (any, []any),
) error {
	table := a.out.table(header...)
	items := func(ctx context.Context) iter.Seq2[Item, error] { return list(ctx, strings.Join(args, "")) }
	err := printRows(ctx, s, table, items, ^uint(0), row)
	if err == nil && table.rows == 0 && !a.out.json {
		fmt.Fprintf(a.console, "No %s.\n", what)
	}
	return err
}

func eachUpTo[Item any](ctx context.Context, s *session, items func(context.Context) iter.Seq2[Item, error], most uint, visit func(Item) error) error {
	return each(ctx, s.callLimit, items, func(item Item) error {
		if most == 0 {
			return errEnough
		}
		most--
		return visit(item)
	})
}
