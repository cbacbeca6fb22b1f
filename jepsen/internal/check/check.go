// Package check judges histories. Like the models, it imports nothing of the product.
package check

import (
	"fmt"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// keptViolations bounds the violations that a verdict spells out.
const keptViolations = 5

// Check is one promise.
type Check struct {
	Name    string
	Promise string
	// Unit is what it counts as examined.
	Unit  string
	judge func(*history.History, *Verdict)
}

// Verdict is what a check found.
type Verdict struct {
	Check
	Examined   int
	Violations int
	// First holds the first few violations.
	First []Violation
}

// Violation is a broken promise.
type Violation struct {
	Text string
	// Page is Porcupine's view of it, a whole HTML document, if there is one.
	Page string
}

// Judge applies a check. One that finds nothing to examine has shown nothing, and fails.
func (c Check) Judge(h *history.History) Verdict {
	v := Verdict{Check: c}
	c.judge(h, &v)
	if v.Examined == 0 && v.Violations == 0 {
		v.violate("the history holds no %s to examine", c.Unit)
	}
	return v
}

func (v *Verdict) violate(format string, args ...any) {
	v.add(Violation{Text: fmt.Sprintf(format, args...)})
}

func (v *Verdict) add(violation Violation) {
	if v.Violations++; len(v.First) < keptViolations {
		v.First = append(v.First, violation)
	}
}

// decode counts an op that cannot be read as a violation.
func decode[In, Out any](v *Verdict, op history.Op) (In, Out) {
	in, out, err := history.Decode[In, Out](op)
	if err != nil {
		v.violate("cannot read %v: %v", op, err)
	}
	return in, out
}

// finishedRounds returns the objects whose rounds ran to their end.
func finishedRounds(h *history.History) map[string]bool {
	finished := map[string]bool{}
	for _, op := range h.From(history.Rounds) {
		finished[op.Object] = op.Outcome == history.OK
	}
	return finished
}
