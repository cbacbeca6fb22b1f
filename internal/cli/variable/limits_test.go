package variable

import (
	"fmt"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/inputcost"
)

func readUpdate(text []byte) error {
	file, err := parseUpdateFile(text)
	if err == nil {
		_, _, err = file.convert(nil)
	}
	return err
}

func TestInputPastALimitCostsNoMoreForBeingLongerreadUpdate(t *testing.T) {
	const wide = `{"name":"a","dtype":"complex128","set":%s}`
	inputcost.Check(t, "10000 writes", readUpdate, wire.MaxNames+1, func(n int) string { return `{"writes":` + inputcost.List("{}", n) + "}" })
	inputcost.Check(t, "10000 conditions", readUpdate, wire.MaxNames+1, func(n int) string { return `{"if":` + inputcost.List("null", n) + "}" })
	inputcost.Check(t, "request limit", readUpdate, 20, func(n int) string {
		return `{"writes":` + inputcost.List(fmt.Sprintf(wide, inputcost.List("[0,0]", 1<<16)), n) + "}"
	})
	inputcost.Check(t, "the only object", readUpdate, 10_000, func(n int) string {
		var fields []byte
		for i := range n {
			fields = fmt.Appendf(fields, `"%d":0,`, i)
		}
		return `{"writes":[{"name":"a","set":[{` + string(fields) + `"":0}]}]}`
	})
}

func TestAnUpdateAtItsLimitsIsReadWhole(t *testing.T) {
	text := `{"if":` + inputcost.List(`{"name":"a","value" : [{"base64":"eA=="}]}`, wire.MaxNames) + `,"writes":` + inputcost.List("{\"name\":\"a\",\"add\":\n-1}", wire.MaxNames) + "}"
	file, err := parseUpdateFile([]byte(text))
	if err != nil || len(file.If) != wire.MaxNames || len(file.Writes) != wire.MaxNames {
		t.Fatalf("read %d conditions and %d writes: %v", len(file.If), len(file.Writes), err)
	}
	if got := string(file.If[1].Value) + string(file.Writes[1].Add); got != `[{"base64":"eA=="}]-1` {
		t.Errorf("the values are %s", got)
	}
}
