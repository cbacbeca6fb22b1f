package tensorjson

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dfnode/dfnode/tensor"
)

// element appends the next element to p.data.
func (p *Parser) element() error {
	switch dtype := p.spec.DType; dtype {
	case tensor.Bool:
		return p.boolean()
	case tensor.String:
		return p.bytes()
	case tensor.Complex64:
		return p.complex(tensor.Float32)
	case tensor.Complex128:
		return p.complex(tensor.Float64)
	case tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
		return p.float(dtype)
	default:
		return p.integer(dtype)
	}
}

// put appends the low bytes of bits.
func (p *Parser) put(bits uint64, dtype tensor.DType) {
	end := len(p.data) + dtype.Size()
	p.data = binary.LittleEndian.AppendUint64(p.data, bits)[:end]
}

func (p *Parser) boolean() error {
	switch p.tokens.PeekKind() {
	case 't':
		p.put(1, tensor.Bool)
	case 'f':
		p.put(0, tensor.Bool)
	default:
		return p.unexpected("true or false")
	}
	return p.skipToken()
}

func (p *Parser) bytes() (err error) {
	const prefix = 4
	start := len(p.data)
	p.data = append(p.data, make([]byte, prefix)...)
	if p.tokens.PeekKind() == '{' {
		err = p.base64()
	} else {
		p.data, err = p.appendString(p.data)
	}
	if err == nil {
		binary.LittleEndian.PutUint32(p.data[start:], uint32(len(p.data)-start-prefix))
	}
	return err
}

func (p *Parser) base64() error {
	form := errors.New(`the only object that stands for a string is {"base64":"..."}`)
	if err := p.skipToken(); err != nil {
		return err
	}
	if name, err := p.appendString(nil); err != nil || string(name) != "base64" {
		return form
	}
	encoded, err := p.appendString(nil)
	if err != nil {
		return err
	}
	if p.data, err = base64.StdEncoding.AppendDecode(p.data, encoded); err != nil {
		return err
	}
	if p.tokens.PeekKind() != '}' {
		return form
	}
	return p.skipToken()
}

func (p *Parser) complex(part tensor.DType) error {
	if err := p.open('[', "a pair [real, imaginary]"); err != nil {
		return err
	}
	for range 2 {
		if err := p.float(part); err != nil {
			return err
		}
	}
	if p.tokens.PeekKind() != ']' {
		return p.unexpected("the end of the pair [real, imaginary]")
	}
	return p.skipToken()
}

func (p *Parser) float(dtype tensor.DType) error {
	kind := p.tokens.PeekKind()
	if kind != '0' && kind != '"' {
		return p.unexpected("a number")
	}
	text, err := p.scalar()
	if err != nil {
		return err
	}
	var f float64
	switch string(text) {
	case `NaN`, `"NaN"`:
		f = math.NaN()
	case `Infinity`, `"Infinity"`:
		f = math.Inf(1)
	case `-Infinity`, `"-Infinity"`:
		f = math.Inf(-1)
	default:
		if kind == '"' {
			return errors.New(`expected a number, found a string other than "NaN", "Infinity" and "-Infinity"`)
		}
		if f, err = strconv.ParseFloat(string(text), precision(dtype)); err != nil || math.IsInf(fromBits(toBits(f, dtype), dtype), 0) {
			return fmt.Errorf("%s does not fit %v", brief(text), dtype)
		}
	}
	p.put(toBits(f, dtype), dtype)
	return nil
}

func (p *Parser) integer(dtype tensor.DType) error {
	if p.tokens.PeekKind() != '0' {
		return p.unexpected("an integer")
	}
	text, err := p.scalar()
	if err != nil {
		return err
	}
	digits, whole := plainInteger(string(text))
	if !whole {
		return fmt.Errorf("%s is not an integer", brief(text))
	}
	var bits uint64
	if signed(dtype) {
		var n int64
		n, err = strconv.ParseInt(digits, 10, 8*dtype.Size())
		bits = uint64(n)
	} else {
		bits, err = strconv.ParseUint(digits, 10, 8*dtype.Size())
	}
	if err != nil {
		return fmt.Errorf("%s does not fit %v", brief(text), dtype)
	}
	p.put(bits, dtype)
	return nil
}

func signed(dtype tensor.DType) bool { return tensor.Int8 <= dtype && dtype <= tensor.Int64 }

// plainInteger rewrites a JSON number such as 1.50e2 as 150, exactly, if it is whole. It stops
// adding zeros once the result is too large for any dtype, so a huge exponent costs nothing.
func plainInteger(number string) (digits string, whole bool) {
	const tooManyZeros = 20
	if strings.ContainsAny(number, "NI") {
		return "", false
	}
	if !strings.ContainsAny(number, ".eE") && number != "-0" {
		return number, true
	}
	var exponent int64
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		exponent, _ = strconv.ParseInt(number[e+1:], 10, 48) // saturates
		number = number[:e]
	}
	integral, fraction, _ := strings.Cut(number, ".")
	digits = strings.TrimRight(integral+fraction, "0")
	if digits == "" || digits == "-" {
		return "0", true
	}
	zeros := exponent + int64(len(integral)-len(digits))
	if zeros < 0 {
		return "", false
	}
	return digits + strings.Repeat("0", int(min(zeros, tooManyZeros))), true
}

// brief shortens a number for a message.
func brief(number []byte) string {
	const most = 40
	if len(number) > most {
		return string(number[:most]) + "..."
	}
	return string(number)
}
