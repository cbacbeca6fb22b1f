// Package cause says why something happened, as a code with its arguments. Replicated state keeps causes
// and only replies word them, so that rewording one cannot make replicas disagree.
package cause

import (
	"fmt"
	"time"

	"github.com/dfnode/dfnode/internal/state/statepb"
)

// partOverhead estimates the memory of a code or an argument, besides its text.
const partOverhead = 64

// Cause is a code with its arguments, or else plain text. The zero value is none. It never changes.
type Cause struct {
	text  string
	coded *statepb.Cause
}

// Text returns a cause in a user's own words, or none if there are none.
func Text(text string) Cause { return Cause{text: text} }

// Load reverses Save.
func Load(text string, coded *statepb.Cause) Cause { return Cause{text, coded} }

// Save returns the two fields in which a record holds the cause. At most one is set.
func (c Cause) Save() (text string, coded *statepb.Cause) { return c.text, c.coded }

// IsZero reports whether there is no cause.
func (c Cause) IsZero() bool { return c == Cause{} }

// Is reports whether the cause is of a kind.
func (c Cause) Is(code Code) bool { return c.coded != nil && c.coded.Code == uint32(code) }

// Size estimates its bytes of memory, whatever the wording.
func (c Cause) Size() int64 {
	size := int64(len(c.text))
	if c.coded != nil {
		size += partOverhead
	}
	for _, a := range c.coded.GetArguments() {
		size += partOverhead + Load(a.GetText(), a.GetCause()).Size()
	}
	return size
}

// String words the cause.
func (c Cause) String() string {
	if c.coded == nil {
		return c.text
	}
	values := make([]any, len(c.coded.Arguments))
	for i, a := range c.coded.Arguments {
		switch v := a.GetValue().(type) {
		case *statepb.CauseArgument_Number:
			values[i] = v.Number
		case *statepb.CauseArgument_Duration:
			values[i] = time.Duration(v.Duration)
		default:
			values[i] = Load(a.GetText(), a.GetCause()).String()
		}
	}
	if word := wordings[Code(c.coded.Code)]; word != nil {
		return word(values)
	}
	return fmt.Sprint("cause ", c.coded.Code, " ", values)
}

// Code is a kind of cause.
type Code uint32

// With returns a cause of this kind. Each argument is a string, an int, an int64, a duration or a cause.
func (code Code) With(arguments ...any) Cause {
	coded := &statepb.Cause{Code: uint32(code), Arguments: make([]*statepb.CauseArgument, len(arguments))}
	for i, value := range arguments {
		coded.Arguments[i] = argument(value)
	}
	return Cause{coded: coded}
}

func argument(value any) *statepb.CauseArgument {
	switch v := value.(type) {
	case string:
		return &statepb.CauseArgument{Value: &statepb.CauseArgument_Text{Text: v}}
	case int:
		return argument(int64(v))
	case int64:
		return &statepb.CauseArgument{Value: &statepb.CauseArgument_Number{Number: v}}
	case time.Duration:
		return &statepb.CauseArgument{Value: &statepb.CauseArgument_Duration{Duration: int64(v)}}
	case Cause:
		if v.coded == nil {
			return argument(v.text)
		}
		return &statepb.CauseArgument{Value: &statepb.CauseArgument_Cause{Cause: v.coded}}
	}
	panic(fmt.Sprintf("a cause takes no argument of type %T", value))
}

// Form is how a state keeps its causes.
type Form int

const (
	// Coded keeps them as they are.
	Coded Form = iota
	// Worded keeps only their text.
	Worded
)

// Of returns a cause in this form.
func (f Form) Of(c Cause) Cause {
	if f == Worded {
		return Text(c.String())
	}
	return c
}
