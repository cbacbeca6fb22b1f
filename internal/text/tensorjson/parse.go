// Package tensorjson reads and writes tensors as JSON: arrays nested to the tensor's shape.
//
// Integers are exact. A float is a number, or "NaN", "Infinity" or "-Infinity"; a complex number is
// [real, imaginary]; a string is a JSON string, or {"base64": "..."} for any bytes.
package tensorjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dfnode/dfnode/tensor"
)

// Parser reads values of one spec, in time linear in their text. It is not safe for concurrent use.
type Parser struct {
	spec     tensor.Spec
	maxBytes int

	tokens jsontext.Decoder
	masked bytes.Buffer
	text   []byte

	shape tensor.Shape // a varying dimension is fixed by the first array at its depth
	path  []int        // the position being read
	data  []byte
}

// NewParser returns a parser for a valid spec. It refuses a value that takes more than maxBytes.
func NewParser(spec tensor.Spec, maxBytes int) *Parser {
	return &Parser{spec: spec, maxBytes: maxBytes}
}

// Parse reads a text that holds one value.
func (p *Parser) Parse(text []byte) (tensor.Tensor, error) {
	p.reset(text)
	value, err := p.value()
	if err != nil {
		return tensor.Tensor{}, err
	}
	return value, p.end()
}

// reset starts on a text. Python writes NaN and Infinity bare, which is not JSON, so the tokenizer
// gets numbers of the same length in their place, and scalars are cut from the true text.
func (p *Parser) reset(text []byte) {
	p.text = text
	for _, mask := range [...][2]string{{"NaN", "0e0"}, {"Infinity", "0e000000"}} {
		if bytes.Contains(text, []byte(mask[0])) {
			text = bytes.ReplaceAll(text, []byte(mask[0]), []byte(mask[1]))
		}
	}
	p.masked = *bytes.NewBuffer(text)
	p.tokens.Reset(&p.masked, jsontext.AllowDuplicateNames(true))
}

func (p *Parser) end() error {
	if offset := p.tokens.InputOffset(); len(bytes.Trim(p.text[offset:], " \t\r\n")) > 0 {
		return fmt.Errorf("more text follows the JSON value that ends at byte %d", offset)
	}
	return nil
}

func (p *Parser) value() (tensor.Tensor, error) {
	p.shape, p.path, p.data = slices.Clone(p.spec.Shape), p.path[:0], p.data[:0]
	if err := p.nested(); err != nil {
		var position strings.Builder
		for _, index := range p.path {
			fmt.Fprintf(&position, "[%d]", index)
		}
		return tensor.Tensor{}, fmt.Errorf("value%s, for %v: %w", &position, p.spec, err)
	}
	for d, size := range p.shape {
		p.shape[d] = max(size, 0) // no array was seen below an empty one
	}
	return tensor.New(p.spec.DType, p.shape, bytes.Clone(p.data))
}

// nested reads what stands at p.path. It recurses no deeper than the spec's rank.
func (p *Parser) nested() error {
	depth := len(p.path)
	if depth == len(p.shape) {
		if err := p.element(); err != nil || len(p.data) <= p.maxBytes {
			return err
		}
		return fmt.Errorf("%w of %d bytes", ErrTooLarge, p.maxBytes)
	}
	if err := p.open('[', "an array"); err != nil {
		return err
	}
	want, count := p.shape[depth], 0
	for ; p.tokens.PeekKind() != ']'; count++ {
		if count == want && p.tokens.PeekKind() != jsontext.KindInvalid {
			return fmt.Errorf("the array is too long: its length must be %d", want)
		}
		p.path = append(p.path, count)
		if err := p.nested(); err != nil {
			return err
		}
		p.path = p.path[:depth]
	}
	if want != tensor.Varying && count != want {
		return fmt.Errorf("the array's length is %d, but must be %d", count, want)
	}
	p.shape[depth] = count
	return p.skipToken()
}

// ErrTooLarge is a value past the parser's limit.
var ErrTooLarge = errors.New("the value is over the size limit")

// open reads the bracket that starts an array or an object.
func (p *Parser) open(kind jsontext.Kind, want string) error {
	if p.tokens.PeekKind() != kind {
		return p.unexpected(want)
	}
	return p.skipToken()
}

func (p *Parser) skipToken() error {
	_, err := p.tokens.ReadToken()
	return syntaxError(err)
}

// scalar returns the text of the number or string that comes next.
func (p *Parser) scalar() ([]byte, error) {
	masked, err := p.tokens.ReadValue()
	if err != nil {
		return nil, syntaxError(err)
	}
	end := int(p.tokens.InputOffset())
	return p.text[end-len(masked) : end], nil
}

func (p *Parser) appendString(dst []byte) ([]byte, error) {
	if p.tokens.PeekKind() != '"' {
		return dst, p.unexpected("a string")
	}
	quoted, err := p.scalar()
	if err != nil {
		return dst, err
	}
	dst, err = jsontext.AppendUnquote(dst, quoted)
	return dst, syntaxError(err)
}

// unexpected says what comes next in place of what should.
func (p *Parser) unexpected(want string) error {
	token, err := p.tokens.ReadToken()
	if err != nil {
		return syntaxError(err)
	}
	found := token.Kind().String()
	switch token.Kind() {
	case '"', '0':
		found = "a " + found
	case '[':
		found = "an array"
	case '{':
		found = "an object"
	case ']', '}':
		found = "nothing more"
	}
	return fmt.Errorf("expected %s, found %s", want, found)
}

func syntaxError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("not valid JSON: the text ends too soon")
	}
	if syntax := (*jsontext.SyntacticError)(nil); errors.As(err, &syntax) {
		return fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return err
}
