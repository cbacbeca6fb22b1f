package variable

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

func varUpdateCommand(a *core.App) *cobra.Command {
	return updateCommand(a, &cobra.Command{
		Use: "update [FILE]", Short: "Write several variables at one instant, on conditions",
		Long: `Make all the writes in a JSON object, or none. Each of its "if" has a "name" and one of "version",
"value" and "exists". Each of its "writes" has a "name", one of "set", "add", "subtract" and
"delete", and optionally a "dtype".`,
		Example: `  echo '{"if": [{"name": "best", "version": 7}],
         "writes": [{"name": "best", "set": "/ckpt/9"}, {"name": "promotions", "add": 1}]}' | dfnode var update`,
		Args: core.Arguments(0, 1),
	}, func(ctx context.Context, u *updater, args []string) error {
		text, err := a.ReadText(args)
		if err != nil {
			return err
		}
		file, err := parseUpdateFile(text)
		if err != nil {
			return err
		}
		dtypes, err := u.dtypesFor(ctx, file)
		if err != nil {
			return err
		}
		conditions, writes, err := file.convert(dtypes)
		if err != nil {
			return err
		}
		u.If = conditions
		result, err := u.send(ctx, writes...)
		if err != nil {
			return err
		}
		sums := make([]json.RawMessage, len(result.Sums))
		for i, sum := range result.Sums {
			sums[i] = tensorjson.Append(nil, sum)
		}
		a.Out.Result(map[string]any{"version": result.Version, "sums": sums}, "Wrote %s, at version %d.", core.Count(len(writes), "variable"), result.Version)
		return nil
	})
}

// dtypesFor reads the dtypes of the variables whose values the file gives without one.
func (u *updater) dtypesFor(ctx context.Context, file updateFile) (map[string]tensor.DType, error) {
	var names []string
	dtypes := map[string]tensor.DType{}
	need := func(name string, needed bool) {
		if _, known := dtypes[name]; needed && !known {
			names, dtypes[name] = append(names, name), 0
		}
	}
	for _, c := range file.If {
		need(c.Name, c.Value != nil)
	}
	for _, w := range file.Writes {
		need(w.Name, !w.Delete && w.DType == "")
	}
	ctx, cancel := u.Call(ctx)
	defer cancel()
	return dtypes, u.readDTypes(ctx, names, dtypes)
}

// readDTypes halves a read that is past a limit, since these need not be of one instant.
func (u *updater) readDTypes(ctx context.Context, names []string, into map[string]tensor.DType) error {
	found, err := u.ReadVariables(ctx, names...)
	if half := len(names) / 2; half > 0 && fault.Limit.Has(err) {
		if err := u.readDTypes(ctx, names[:half], into); err != nil {
			return err
		}
		return u.readDTypes(ctx, names[half:], into)
	}
	for _, v := range found {
		into[v.Name] = v.Spec.DType
	}
	return err
}
