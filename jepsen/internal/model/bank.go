package model

import "fmt"

// Every bank opens with so many accounts, and so much in each.
const (
	Accounts       = 4
	OpeningBalance = 20
)

// Transfer is a step on a bank, as is Read.
const Transfer = "transfer"

// Overdrawn refuses a transfer of more than its account has.
const Overdrawn = "overdrawn"

// Payment is the input of a Transfer.
type Payment struct {
	From   int   `json:"from"`
	To     int   `json:"to"`
	Amount int64 `json:"amount"`
}

// BankResult is the output of a step.
type BankResult struct {
	Outcome  string
	Balances [Accounts]int64
}

// Bank is a state. The zero value has just opened.
type Bank struct{ gained [Accounts]int64 }

func (b Bank) balances() (all [Accounts]int64) {
	for i, gained := range b.gained {
		all[i] = OpeningBalance + gained
	}
	return all
}

// Step returns the state in which a step with that result leaves b, if it can have that result.
func (b Bank) Step(kind string, p Payment, told BankResult) []Bank {
	actual := BankResult{Outcome: OK}
	switch {
	case kind == Read:
		actual.Balances = b.balances()
	case kind != Transfer || min(p.From, p.To) < 0 || max(p.From, p.To) >= Accounts:
		return nil
	case b.balances()[p.From] < p.Amount:
		actual.Outcome = Overdrawn
	default:
		b.gained[p.From] -= p.Amount
		b.gained[p.To] += p.Amount
	}
	if told.Outcome == Unknown || told == actual {
		return []Bank{b}
	}
	return nil
}

// String tells any two states apart.
func (b Bank) String() string { return fmt.Sprint(b.balances()) }
