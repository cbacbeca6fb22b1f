package check

import (
	"testing"
	"time"
)

func TestGone(t *testing.T) {
	soon, late := Death{Waited: time.Second, Supplied: 1}, Death{Waited: time.Minute, Supplied: 1}
	run(t, Gone, "gone", []scenario{
		{"passed over", "", ops(op("kill-caller", soon, ok, 1))},
		{"served", "has 0 left", ops(op("kill-caller", soon, ok, 0))},
		{"its call may have come anew", "", ops(op("kill-caller", soon, ok, 1), op("kill-caller", late, ok, 0))},
	})
}
