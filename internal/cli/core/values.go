package core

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

// ValueText is a value as a user gave it.
type ValueText struct {
	Text []byte
	// typed marks an argument, in which a string needs no quotes.
	typed bool
}

// ArgumentValue returns a value that was given on the command line.
func ArgumentValue(arg string) ValueText { return ValueText{[]byte(arg), true} }

// Parse reads a value of any shape. Without a dtype, the text decides.
func (v ValueText) Parse(dtype tensor.DType) (tensor.Tensor, error) {
	if dtype == 0 && v.Bare() && !json.Valid(v.Text) && !isNonFinite(string(v.Text)) {
		dtype = tensor.String
	}
	spec := tensorjson.Infer(v.Text, dtype)
	return v.ParseWith(tensorjson.NewParser(spec, wire.MaxValueBytes), spec)
}

// ParseWith is Parse with a parser that the caller keeps.
func (v ValueText) ParseWith(parser *tensorjson.Parser, spec tensor.Spec) (tensor.Tensor, error) {
	if v.Bare() && spec.Equal(tensor.Spec{DType: tensor.String}) {
		return tensor.Scalar(string(v.Text)), nil
	}
	value, err := parser.Parse(v.Text)
	switch {
	case errors.Is(err, tensorjson.ErrTooLarge):
		return value, fault.Limit.Errorf("%v", err)
	case err != nil:
		return value, fault.Invalid.Errorf("%v", err)
	}
	return value, nil
}

// Bare reports whether the text is an argument that stands for a string without JSON's quotes.
func (v ValueText) Bare() bool {
	return v.typed && strings.IndexAny(strings.TrimSpace(string(v.Text)), `"[{`) != 0
}

func isNonFinite(text string) bool {
	return text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity"
}

// ReadText reads the whole of the optional FILE argument.
func (a *App) ReadText(args []string) ([]byte, error) {
	input, err := a.OpenInput(args)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	text, err := io.ReadAll(io.LimitReader(DecodeText(input), MaxLineBytes+1))
	switch {
	case err != nil:
		return nil, fault.Invalid.Errorf("%v", err)
	case len(text) > MaxLineBytes:
		return nil, fault.Limit.Errorf("the input is over the limit of %s", Size(MaxLineBytes))
	}
	return text, nil
}

// ParseDType reads the name of a dtype, or nothing.
func ParseDType(name string) (tensor.DType, error) {
	if name == "" {
		return 0, nil
	}
	dtype, err := tensor.ParseDType(name)
	if err != nil {
		return 0, fault.Invalid.Errorf("%v", err)
	}
	return dtype, nil
}

// ValueFields returns a value's part of a line of JSON.
func ValueFields(spec tensor.Spec, value tensor.Tensor) map[string]any {
	fields := map[string]any{"dtype": spec.DType.String(), "shape": append([]int{}, spec.Shape...)}
	if value.DType() != 0 {
		fields["value"] = json.RawMessage(tensorjson.Append(nil, value))
	}
	return fields
}

// ValueCell shows a value in a table.
func ValueCell(value tensor.Tensor) string { return Printable(string(tensorjson.Append(nil, value))) }

// PrintValue prints a value alone. A pipe or a file gets the very bytes of a scalar string, and a newline.
func (a *App) PrintValue(value tensor.Tensor) {
	text, err := tensor.ToScalar[string](value)
	if err != nil || len(value.Shape()) > 0 {
		text = string(tensorjson.Append(nil, value))
	}
	if a.Out.Terminal {
		text = Printable(text)
	}
	_, _ = a.Out.WriteString(text + "\n") // a failed write shows at flush
}

// ValueResult prints a value for people, or as JSON with more fields.
func (a *App) ValueResult(value tensor.Tensor, more map[string]any) {
	if !a.Out.JSON {
		a.PrintValue(value)
		return
	}
	fields := ValueFields(value.Spec(), value)
	maps.Copy(fields, more)
	a.Out.Object(fields)
}
