// Package model says how each kind of object behaves when calls come one at a time. The models are
// written from the API's documentation, and import nothing of dfnode's.
package model

// The outcomes of a call. The first three mean what they do in a history.
const (
	OK       = "ok"
	NoEffect = "no effect"
	Unknown  = "unknown"

	Closed    = "closed"
	Drained   = "drained"
	Duplicate = "duplicate"
	LeaseLost = "lease lost"
	Exists    = "exists"
	Conflict  = "conflict"
)
