package check

import (
	"fmt"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

// Totals looks at each snapshot of the bank workload alone.
var Totals = Check{
	Name: "totals", Promise: "Every snapshot of a bank's accounts has the same total.", Unit: "snapshots",
	judge: func(h *history.History, v *Verdict) {
		for _, op := range h.From("bank") {
			if op.Kind != model.Read || op.Outcome != history.OK {
				continue
			}
			v.Examined++
			var total int64
			_, balances := decode[struct{}, []int64](v, op)
			for _, balance := range balances {
				total += balance
			}
			if want := int64(model.Accounts * model.OpeningBalance); total != want {
				v.violate("a snapshot has a total of %d, not %d: %v", total, want, op)
			}
		}
	},
}

// Bank also finds what keeps the total: a transfer that is lost or made twice, and a stale snapshot.
var Bank = Check{
	Name: "bank", Promise: "Transfers and snapshots are linearizable, and no account is overdrawn.", Unit: "banks",
	judge: func(h *history.History, v *Verdict) {
		for _, ops := range history.ByObject(h.From("bank")) {
			var steps []step[model.Payment, model.BankResult]
			for _, op := range ops {
				// A transfer that a condition or a lock refused must have left no trace.
				if op.Outcome == history.NoEffect || op.Outcome == model.Conflict || op.Outcome == model.LeaseLost {
					continue
				}
				in, balances := decode[model.Payment, [model.Accounts]int64](v, op)
				label := fmt.Sprintf("%s %s → %s %s", op.Kind, op.Input, op.Outcome, op.Output)
				steps = append(steps, step[model.Payment, model.BankResult]{op, op.Kind, in, model.BankResult{Outcome: op.Outcome, Balances: balances}, label})
			}
			linearize[model.Bank](v, steps, searchLimit)
		}
	},
}
