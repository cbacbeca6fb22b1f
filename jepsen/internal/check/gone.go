package check

import (
	"time"

	"github.com/dfnode/dfnode/jepsen/internal/history"
)

// surelyParked is short of the absence after which a client sends its call anew. That copy might still be on
// its way when the client dies, and a call that finds its item on arrival is served.
const surelyParked = 4 * time.Second

// Death is the input of an op whose output is how many items were left once the dead caller's wait had ended.
type Death struct {
	// Waited is how long before its death the caller began its call.
	Waited time.Duration `json:"waited"`
	// Supplied counts the items that came after its death.
	Supplied int `json:"supplied"`
}

// Gone checks the gone workload.
var Gone = Check{
	Name: "gone", Promise: "Nothing is consumed for a caller that was gone when it became available.", Unit: "dead callers",
	judge: func(h *history.History, v *Verdict) {
		for _, op := range h.From("gone") {
			death, left := decode[Death, int](v, op)
			if op.Outcome != history.OK || death.Waited >= surelyParked {
				continue
			}
			if v.Examined++; left != death.Supplied {
				v.violate("%s was given %d after %s at %.3fs, and has %d left", op.Object, death.Supplied, op.Kind, op.Call.Seconds(), left)
			}
		}
	},
}
