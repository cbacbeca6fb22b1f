package cli

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

// valueText is a value as a user gave it.
type valueText struct {
	text []byte
	// typed marks an argument, in which a string needs no quotes.
	typed bool
}

func argumentValue(arg string) valueText { return valueText{[]byte(arg), true} }

// parse reads a value of any shape. Without a dtype, the text decides.
func (v valueText) parse(dtype tensor.DType) (tensor.Tensor, error) {
	if dtype == 0 && v.bare() && !json.Valid(v.text) && !isNonFinite(string(v.text)) {
		dtype = tensor.String
	}
	spec := tensorjson.Infer(v.text, dtype)
	return v.parseWith(tensorjson.NewParser(spec, wire.MaxValueBytes), spec)
}

func (v valueText) parseWith(parser *tensorjson.Parser, spec tensor.Spec) (tensor.Tensor, error) {
	if v.bare() && spec.Equal(tensor.Spec{DType: tensor.String}) {
		return tensor.Scalar(string(v.text)), nil
	}
	value, err := parser.Parse(v.text)
	switch {
	case errors.Is(err, tensorjson.ErrTooLarge):
		return value, fault.Limit.Errorf("%v", err)
	case err != nil:
		return value, fault.Invalid.Errorf("%v", err)
	}
	return value, nil
}

func (v valueText) bare() bool {
	return v.typed && strings.IndexAny(strings.TrimSpace(string(v.text)), `"[{`) != 0
}

func isNonFinite(text string) bool {
	return text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity"
}

// readText reads the whole of the optional FILE argument.
func (a *app) readText(args []string) ([]byte, error) {
	input, err := a.openInput(args)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	text, err := io.ReadAll(io.LimitReader(decodeText(input), maxLineBytes+1))
	switch {
	case err != nil:
		return nil, fault.Invalid.Errorf("%v", err)
	case len(text) > maxLineBytes:
		return nil, fault.Limit.Errorf("the input is over the limit of %s", size(maxLineBytes))
	}
	return text, nil
}

// parseDType reads the name of a dtype, or nothing.
func parseDType(name string) (tensor.DType, error) {
	if name == "" {
		return 0, nil
	}
	dtype, err := tensor.ParseDType(name)
	if err != nil {
		return 0, fault.Invalid.Errorf("%v", err)
	}
	return dtype, nil
}

// valueFields returns a value's part of a line of JSON.
func valueFields(spec tensor.Spec, value tensor.Tensor) map[string]any {
	fields := map[string]any{"dtype": spec.DType.String(), "shape": append([]int{}, spec.Shape...)}
	if value.DType() != 0 {
		fields["value"] = json.RawMessage(tensorjson.Append(nil, value))
	}
	return fields
}

// valueCell shows a value in a table.
func valueCell(value tensor.Tensor) string { return printable(string(tensorjson.Append(nil, value))) }

// printValue prints a value alone. A pipe or a file gets the very bytes of a scalar string, and a newline.
func (a *app) printValue(value tensor.Tensor) {
	text, err := tensor.ToScalar[string](value)
	if err != nil || len(value.Shape()) > 0 {
		text = string(tensorjson.Append(nil, value))
	}
	if a.out.terminal {
		text = printable(text)
	}
	_, _ = a.out.WriteString(text + "\n") // a failed write shows at flush
}

// valueResult prints a value for people, or as JSON with more fields.
func (a *app) valueResult(value tensor.Tensor, more map[string]any) {
	if !a.out.json {
		a.printValue(value)
		return
	}
	fields := valueFields(value.Spec(), value)
	maps.Copy(fields, more)
	a.out.object(fields)
}
