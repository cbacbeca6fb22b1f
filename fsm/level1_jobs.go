package fsm

import (
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

// causeForm has level 1 keep its sentences.
func (s *state) causeForm() cause.Form {
	if s.follows(codedCauses) {
		return cause.Coded
	}
	return cause.Worded
}

func (s *state) jobRules() collective.Rules {
	return collective.Rules{Causes: s.causeForm(), ForgetFailedRuns: !s.follows(storeOutlivesFailure)}
}

// wordRulings turns the causes of rulings into text, if the level has no codes.
func wordRulings(level uint32, rulings []*statepb.Ruling) {
	if level >= uint32(codedCauses) {
		return
	}
	for _, r := range rulings {
		r.Accuser, r.CodedAccuser = cause.Load(r.Accuser, r.CodedAccuser).String(), nil
		r.Cause, r.CodedCause = cause.Load(r.Cause, r.CodedCause).String(), nil
	}
}
