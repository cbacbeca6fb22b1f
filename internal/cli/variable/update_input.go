package variable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// updateFile is the input of "var update".
type updateFile struct {
	If     []conditionJSON `json:"if"`
	Writes []writeJSON     `json:"writes"`
}

type conditionJSON struct {
	Name    string   `json:"name"`
	Version *uint64  `json:"version"`
	Value   rawValue `json:"value"`
	Exists  *bool    `json:"exists"`
}

type writeJSON struct {
	Name     string   `json:"name"`
	Set      rawValue `json:"set"`
	Add      rawValue `json:"add"`
	Subtract rawValue `json:"subtract"`
	Delete   bool     `json:"delete"`
	DType    string   `json:"dtype"`
}

// rawValue is a value's part of the input, which is parsed once its dtype is known.
type rawValue []byte

func parseUpdateFile(text []byte) (file updateFile, err error) {
	unmarshalers := json.JoinUnmarshalers(
		core.AtMost[conditionJSON](wire.MaxNames, "the update", "conditions"),
		core.AtMost[writeJSON](wire.MaxNames, "the update", "writes"),
		json.UnmarshalFromFunc(func(tokens *jsontext.Decoder, value *rawValue) error {
			start := tokens.InputOffset()
			err := skipTensor(tokens)
			*value = bytes.TrimLeft(text[start:tokens.InputOffset()], ": \t\r\n")
			return err
		}),
	)
	err = json.Unmarshal(text, &file, json.RejectUnknownMembers(true), json.WithUnmarshalers(unmarshalers))
	if refusal, found := errors.AsType[*fault.Error](err); found {
		return file, refusal
	} else if err != nil {
		return file, fault.Invalid.Errorf("the input is not an update: %.500v", err)
	}
	return file, nil
}

// skipTensor passes over a value. It stops at an object's second field, which no tensor has, since the
// decoder would keep every name to look for repeats.
func skipTensor(tokens *jsontext.Decoder) error {
	for depth := tokens.StackDepth(); ; {
		if _, err := tokens.ReadToken(); err != nil || tokens.StackDepth() == depth {
			return err
		}
		if kind, length := tokens.StackIndex(tokens.StackDepth()); kind == '{' && length > 2 {
			return fault.Invalid.Errorf(`at %.300q: the only object that stands for a value is {"base64":"..."}`, tokens.StackPointer())
		}
	}
}

// valueBudget parses the values of one request, and stops at the first that takes it past its limit.
type valueBudget struct{ spent int }

func (b *valueBudget) parse(text rawValue, dtype tensor.DType) (tensor.Tensor, error) {
	value, err := core.ValueText{Text: text}.Parse(dtype)
	if b.spent += len(value.Bytes()); b.spent > wire.MaxRequestBytes {
		return value, fault.Limit.Errorf("the values so far are over the request limit of %s; send less at a time", core.Size(wire.MaxRequestBytes))
	}
	return value, err
}

func (f updateFile) convert(dtypes map[string]tensor.DType) (conditions []client.Condition, writes []client.Write, err error) {
	var values valueBudget
	conditions, writes = make([]client.Condition, len(f.If)), make([]client.Write, len(f.Writes))
	for i, c := range f.If {
		if conditions[i], err = c.convert(dtypes[c.Name], &values); err != nil {
			return nil, nil, fmt.Errorf("the condition on variable %.300q: %w", c.Name, err)
		}
	}
	for i, w := range f.Writes {
		if writes[i], err = w.convert(dtypes[w.Name], &values); err != nil {
			return nil, nil, fmt.Errorf("the write to variable %.300q: %w", w.Name, err)
		}
	}
	return conditions, writes, nil
}

func (c conditionJSON) convert(dtype tensor.DType, values *valueBudget) (client.Condition, error) {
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
	value, err := values.parse(c.Value, dtype)
	return client.IfValue(c.Name, value), err
}

func (w writeJSON) convert(dtype tensor.DType, values *valueBudget) (client.Write, error) {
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
	named, err := core.ParseDType(w.DType)
	if err != nil {
		return client.Write{}, err
	}
	value, err := values.parse(text, cmp.Or(named, dtype))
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
