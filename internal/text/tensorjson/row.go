package tensorjson

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/dfnode/dfnode/tensor"
)

// Row is a key with values for some components.
type Row struct {
	Key, Group string
	Version    int64
	// Values has the zero Tensor for each component that is not given.
	Values []tensor.Tensor
}

// RowParser reads rows of some components. It is not safe for concurrent use.
type RowParser struct {
	p     Parser
	specs []tensor.Spec
	find  func(label string) (int, error)
	// only is the component of the field "value", or -1 if rows have "values".
	only int
}

// NewRowParser reads {"key": STRING, "values": {LABEL: VALUE, ...}}, with an optional "group" and "version".
// Find returns the component of a label. If only is not negative, rows have "value", of that component, instead.
func NewRowParser(specs []tensor.Spec, find func(label string) (int, error), only, maxBytes int) *RowParser {
	return &RowParser{Parser{maxBytes: maxBytes}, specs, find, only}
}

// Parse reads a text that holds one row.
func (r *RowParser) Parse(text []byte) (Row, error) {
	row, values := Row{Values: make([]tensor.Tensor, len(r.specs))}, "value"
	example := `an object such as {"key":"a","value":1}`
	if r.only < 0 {
		values, example = "values", `an object such as {"key":"a","values":{"reward":1}}`
	}
	r.p.reset(text)
	seen, err := r.object(example, func(name string) (err error) {
		switch {
		case name == "key":
			row.Key, err = r.text(name)
		case name == "group":
			row.Group, err = r.text(name)
		case name == "version":
			row.Version, err = r.version()
		case name != values:
			err = fmt.Errorf(`unknown field %.40q: only "key", %q, "group" and "version" are allowed`, name, values)
		case r.only >= 0:
			err = r.value(&row, r.only)
		default:
			err = r.values(&row)
		}
		return err
	})
	for _, name := range []string{"key", values} {
		if err == nil && !slices.Contains(seen, name) {
			err = fmt.Errorf("the field %q is missing", name)
		}
	}
	if err = cmp.Or(err, r.p.end()); err != nil {
		return Row{}, err
	}
	return row, nil
}

// object has field read the value of each name, and returns the names.
func (r *RowParser) object(want string, field func(name string) error) (seen []string, err error) {
	if err := r.p.open('{', want); err != nil {
		return nil, err
	}
	for r.p.tokens.PeekKind() != '}' {
		name, err := r.p.appendString(nil)
		if err != nil {
			return nil, err
		}
		if slices.Contains(seen, string(name)) {
			return nil, fmt.Errorf("the field %q is repeated", name)
		}
		if err := field(string(name)); err != nil {
			return nil, err
		}
		seen = append(seen, string(name))
	}
	return seen, r.p.skipToken()
}

func (r *RowParser) text(field string) (string, error) {
	text, err := r.p.appendString(nil)
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return string(text), nil
}

func (r *RowParser) version() (int64, error) {
	r.p.spec = tensor.Spec{DType: tensor.Int64}
	value, err := r.p.value()
	if err != nil {
		return 0, fmt.Errorf("version: %w", err)
	}
	return int64(binary.LittleEndian.Uint64(value.Bytes())), nil
}

func (r *RowParser) value(row *Row, component int) (err error) {
	r.p.spec = r.specs[component]
	row.Values[component], err = r.p.value()
	return err
}

func (r *RowParser) values(row *Row) error {
	seen, err := r.object("an object with a value for each component", func(label string) error {
		component, err := r.find(label)
		if err != nil {
			return err
		}
		if row.Values[component].DType() != 0 {
			return fmt.Errorf("component %s is given twice", label)
		}
		if err := r.value(row, component); err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
		return nil
	})
	if err == nil && len(seen) == 0 {
		return errors.New(`the field "values" is empty`)
	}
	return err
}
