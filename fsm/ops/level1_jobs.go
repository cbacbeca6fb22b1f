package ops

import (
	"github.com/dfnode/dfnode/collective/roster"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// causeForm has level 1 keep its sentences.
func causeForm(s *fsm.State) cause.Form {
	if s.Follows(fsm.CodedCauses) {
		return cause.Coded
	}
	return cause.Worded
}

func jobRules(s *fsm.State) roster.Rules {
	return roster.Rules{
		Causes: causeForm(s), ForgetFailedRuns: !s.Follows(fsm.StoreOutlivesFailure), OnlyCountRestarts: !s.Follows(fsm.FailureBudgets),
	}
}
