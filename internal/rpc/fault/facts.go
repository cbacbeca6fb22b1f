package fault

import "maps"

// The names of facts; error.proto says what each holds.
const (
	FactPosition   = "position"
	FactLimit      = "limit"
	FactNeeds      = "needs"
	FactJobState   = "job_state"
	FactExitStatus = "exit_status"
)

// WithFact returns the error with one more fact.
func WithFact(err error, name, value string) error {
	e := From(err)
	facts := map[string]string{name: value}
	maps.Copy(facts, e.Facts)
	return &Error{e.Kind, e.Message, facts}
}

// WithoutFacts returns the error as format level 1 has it.
func WithoutFacts(err error) error {
	e := From(err)
	return &Error{Kind: e.Kind, Message: e.Message}
}

// Fact returns the value of one of an error's facts, or nothing.
func Fact(err error, name string) string {
	if err == nil {
		return ""
	}
	return From(err).Facts[name]
}
