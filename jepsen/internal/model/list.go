package model

import (
	"fmt"
	"slices"
)

// ListCapacity is that of every list.
const ListCapacity = 4

// The steps on a list, besides Push, Pop and Read.
const (
	// WaitingPop is a pop that takes effect only when there is an element.
	WaitingPop = "waiting pop"
	Length     = "length"
)

// The refusals of a list.
const (
	Full  = "full"
	Empty = "empty"
)

// ListResult is the output of a step: the length after a Push or of a Length, or else elements.
type ListResult struct {
	Outcome  string  `json:"-"`
	Length   int     `json:"length,omitempty"`
	Elements []int64 `json:"elements,omitempty"`
}

// List is a state. The zero value is empty.
type List struct{ elements []int64 }

// Step returns the state in which a step with that result leaves l, if it can have that result.
func (l List) Step(kind string, pushed []int64, told ListResult) []List {
	next, actual, length := l, ListResult{Outcome: OK}, len(l.elements)
	switch {
	case kind == Push && length+len(pushed) > ListCapacity:
		actual.Outcome = Full
	case kind == Push:
		next.elements, actual.Length = slices.Concat(l.elements, pushed), length+len(pushed)
	case kind == Pop && length == 0:
		actual.Outcome = Empty
	case kind == WaitingPop && length == 0:
		actual.Outcome = NoEffect
	case kind == Pop, kind == WaitingPop:
		next.elements, actual.Elements = l.elements[:length-1], l.elements[length-1:]
	case kind == Read:
		actual.Elements = l.elements
	case kind == Length:
		actual.Length = length
	default:
		return nil
	}
	if told.Outcome == Unknown || told.Outcome == actual.Outcome && told.Length == actual.Length && slices.Equal(told.Elements, actual.Elements) {
		return []List{next}
	}
	return nil
}

// String tells any two states apart.
func (l List) String() string { return fmt.Sprint(l.elements) }
