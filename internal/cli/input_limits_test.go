package cli

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

func listOf(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func readUpdate(text []byte) error {
	file, err := parseUpdateFile(text)
	if err == nil {
		_, _, err = file.convert(nil)
	}
	return err
}

func readGraph(text []byte) error {
	_, err := parseDefinition(bytes.NewReader(text))
	return err
}

func readPush(text []byte) error {
	_, err := (&app{stdin: bytes.NewReader(text)}).elementsFrom(nil, tensor.Spec{DType: tensor.Int8})
	return err
}

func TestInputPastALimitCostsNoMoreForBeingLonger(t *testing.T) {
	const wide = `{"name":"a","dtype":"complex128","set":%s}`
	for want, c := range map[string]struct {
		read func([]byte) error
		past int // a length at which the text is refused
		text func(length int) string
	}{
		"10000 writes":     {readUpdate, wire.MaxNames + 1, func(n int) string { return `{"writes":` + listOf("{}", n) + "}" }},
		"10000 conditions": {readUpdate, wire.MaxNames + 1, func(n int) string { return `{"if":` + listOf("null", n) + "}" }},
		"request limit": {readUpdate, 20, func(n int) string {
			return `{"writes":` + listOf(fmt.Sprintf(wide, listOf("[0,0]", 1<<16)), n) + "}"
		}},
		"the only object": {readUpdate, 10_000, func(n int) string {
			var fields []byte
			for i := range n {
				fields = fmt.Appendf(fields, `"%d":0,`, i)
			}
			return `{"writes":[{"name":"a","set":[{` + string(fields) + `"":0}]}]}`
		}},
		"250000 nodes":     {readGraph, wire.MaxKeys + 1, func(n int) string { return `{"nodes":` + listOf("{}", n) + "}" }},
		"fields and edges": {readGraph, wire.MaxFields + 1, func(n int) string { return `{"nodes":[{"after":` + listOf(`""`, n) + "}]}" }},
		"250,000 values":   {readPush, wire.MaxKeys + 1, func(n int) string { return strings.Repeat("0\n", n) }},
	} {
		allocated := func(length int) uint64 {
			text := []byte(c.text(length))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := c.read(text)
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			return after.TotalAlloc - before.TotalAlloc
		}
		if just, far := allocated(c.past), allocated(3*c.past); far > just+just/2+256<<10 {
			t.Errorf("%s: %d bytes allocated just past the limit, and %d at three times the length", want, just, far)
		}
	}
}

func TestAnUpdateAtItsLimitsIsReadWhole(t *testing.T) {
	text := `{"if":` + listOf(`{"name":"a","value" : [{"base64":"eA=="}]}`, wire.MaxNames) + `,"writes":` + listOf("{\"name\":\"a\",\"add\":\n-1}", wire.MaxNames) + "}"
	file, err := parseUpdateFile([]byte(text))
	if err != nil || len(file.If) != wire.MaxNames || len(file.Writes) != wire.MaxNames {
		t.Fatalf("read %d conditions and %d writes: %v", len(file.If), len(file.Writes), err)
	}
	if got := string(file.If[1].Value) + string(file.Writes[1].Add); got != `[{"base64":"eA=="}]-1` {
		t.Errorf("the values are %s", got)
	}
}
