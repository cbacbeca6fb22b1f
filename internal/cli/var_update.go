package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/fault"
	"github.com/dfnode/dfnode/internal/tensorjson"
	"github.com/dfnode/dfnode/internal/wire"
	"github.com/dfnode/dfnode/tensor"
)

// updateFile is the input of "var update".
type updateFile struct {
	If     []conditionJSON `json:"if"`
	Writes []writeJSON     `json:"writes"`
}

type conditionJSON struct {
	Name    string         `json:"name"`
	Version *uint64        `json:"version"`
	Value   jsontext.Value `json:"value"`
	Exists  *bool          `json:"exists"`
}

type writeJSON struct {
	Name     string         `json:"name"`
	Set      jsontext.Value `json:"set"`
	Add      jsontext.Value `json:"add"`
	Subtract jsontext.Value `json:"subtract"`
	Delete   bool           `json:"delete"`
	DType    string         `json:"dtype"`
}

func (a *app) varUpdateCommand() *cobra.Command {
	return a.updateCommand(&cobra.Command{
		Use: "update [FILE]", Short: "Write several variables at one instant, on conditions",
		Long: `Make all the writes in a JSON object, or none. Each of its "if" has a "name" and one of "version",
"value" and "exists". Each of its "writes" has a "name", one of "set", "add", "subtract" and
"delete", and optionally a "dtype".`,
		Example: `  echo '{"if": [{"name": "best", "version": 7}],
         "writes": [{"name": "best", "set": "/ckpt/9"}, {"name": "promotions", "add": 1}]}' | dfnode var update`,
		Args: arguments(0, 1),
	}, func(ctx context.Context, u *updater, args []string) error {
		text, err := a.readText(args)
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
		a.out.result(map[string]any{"version": result.Version, "sums": sums}, "Wrote %s, at version %d.", count(len(writes), "variable"), result.Version)
		return nil
	})
}

func parseUpdateFile(text []byte) (file updateFile, err error) {
	if err := strict.Unmarshal(text, &file, strict.RejectUnknownMembers(true)); err != nil {
		return file, fault.Invalid.Errorf("the input is not an update: %.500v", err)
	}
	return file, cmp.Or(wire.CheckNameCount("conditions", len(file.If)), wire.CheckNameCount("writes", len(file.Writes)))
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
	ctx, cancel := u.call(ctx)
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

func (f updateFile) convert(dtypes map[string]tensor.DType) (conditions []client.Condition, writes []client.Write, err error) {
	conditions, writes = make([]client.Condition, len(f.If)), make([]client.Write, len(f.Writes))
	for i, c := range f.If {
		if conditions[i], err = c.convert(dtypes[c.Name]); err != nil {
			return nil, nil, fmt.Errorf("the condition on variable %.300q: %w", c.Name, err)
		}
	}
	for i, w := range f.Writes {
		if writes[i], err = w.convert(dtypes[w.Name]); err != nil {
			return nil, nil, fmt.Errorf("the write to variable %.300q: %w", w.Name, err)
		}
	}
	return conditions, writes, nil
}

func (c conditionJSON) convert(dtype tensor.DType) (client.Condition, error) {
	switch {
	case !exactlyOne(c.Version != nil, c.Value != nil, c.Exists != nil):
		return client.Condition{}, fault.Invalid.Errorf(`it needs exactly one of "version", "value" and "exists"`)
	case c.Version != nil:
		return client.IfVersion(c.Name, *c.Version), nil
	case c.Exists != nil && *c.Exists:
		return client.IfExists(c.Name), nil
	case c.Exists != nil:
		return client.IfVersion(c.Name, 0), nil
	}
	value, err := valueText{text: c.Value}.parse(dtype)
	return client.IfValue(c.Name, value), err
}

func (w writeJSON) convert(dtype tensor.DType) (client.Write, error) {
	text, write := w.Set, client.AssignTo
	switch {
	case !exactlyOne(w.Set != nil, w.Add != nil, w.Subtract != nil, w.Delete):
		return client.Write{}, fault.Invalid.Errorf(`it needs exactly one of "set", "add", "subtract" and "delete"`)
	case w.Delete:
		return client.DeleteVariable(w.Name), nil
	case w.Add != nil:
		text, write = w.Add, client.AddTo
	case w.Subtract != nil:
		text, write = w.Subtract, client.SubtractFrom
	}
	named, err := parseDType(w.DType)
	if err != nil {
		return client.Write{}, err
	}
	value, err := valueText{text: text}.parse(cmp.Or(named, dtype))
	return write(w.Name, value), err
}

func exactlyOne(given ...bool) bool {
	count := 0
	for _, set := range given {
		if set {
			count++
		}
	}
	return count == 1
}
