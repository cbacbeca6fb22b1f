//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/tensor"
)

type scenario struct {
	Name       string
	Components []struct {
		DType string
		Shape tensor.Shape
	}
	Steps []step
}

type step struct {
	Op               string
	ID, Component, N int
	Keys             []string
	Values           []json.RawMessage
	SmallBatch       bool `json:"allow_small_batch"`
	Cancel           bool `json:"cancel_pending_enqueues"`
	Want             struct {
		Code              string
		Indices           []json.Number
		Keys              []string
		Values            [][]any
		Ready, Incomplete int
	}
}

// TestTraces replays every departure from TensorFlow, and a sample of its recorded behaviour, each
// step through another node. The state machine's own tests replay all of them.
func TestTraces(t *testing.T) {
	t.Parallel()
	for file, stride := range map[string]int{"barrier-departures.jsonl": 1, "barrier.jsonl": 12} {
		text, err := os.ReadFile("../testdata/traces/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for lines := range slices.Chunk(slices.Collect(strings.Lines(string(text))), stride) {
			var s scenario
			decoder := json.NewDecoder(strings.NewReader(lines[0]))
			decoder.UseNumber()
			if err := decoder.Decode(&s); err != nil {
				t.Fatal(err)
			}
			// Lines of a key and a value cannot differ in their counts.
			if !slices.ContainsFunc(s.Steps, func(s step) bool { return len(s.Keys) != len(s.Values) }) {
				t.Run(s.Name, func(t *testing.T) { replay(newUser(t), s) })
			}
		}
	}
}

func replay(u user, s scenario) {
	var specs []string
	for _, component := range s.Components {
		specs = append(specs, strings.TrimSuffix(component.DType+":"+component.Shape.String(), ":scalar"))
	}
	name, waiting := u.create(specs...), map[int]*command{}
	for i, step := range s.Steps {
		u := u.at(shared.cluster.Nodes[i%3].Address)
		take := []string{"take", name, "-n", strconv.Itoa(step.N), fmt.Sprint("--allow-small-batch=", step.SmallBatch)}
		switch step.Op {
		case "insert":
			var lines strings.Builder
			for k, key := range step.Keys {
				_ = json.NewEncoder(&lines).Encode(row{"key": key, "value": step.Values[k]})
			}
			step.check(u.feeding(lines.String()).barrier("insert", name, fmt.Sprint("--component=", step.Component)))
		case "take":
			step.checkTake(u.barrier(take...))
		case "take_start":
			waiting[step.ID] = u.barrier(take...)
			u.await(name, "waiting", strconv.Itoa(len(waiting)))
		case "take_wait":
			step.checkTake(waiting[step.ID])
			delete(waiting, step.ID)
		case "close":
			step.check(u.barrier("close", name, fmt.Sprint("--cancel-pending=", step.Cancel)))
		default:
			show := u.barrier("show", name)
			equal(u.t, show.column("ready")+" "+show.column("incomplete"), fmt.Sprint(step.Want.Ready, step.Want.Incomplete))
		}
		if u.t.Failed() {
			u.t.Fatalf("at step %d, %s", i, step.Op)
		}
	}
}

func (s step) check(c *command) {
	code := "OK"
	if c.exitCode() != 0 {
		code = fmt.Sprint(c.failure()["code"])
	}
	equal(c.t, code, s.Want.Code)
}

func (s step) checkTake(c *command) {
	s.check(c)
	var got, want []string
	rows := parseRows(c.t, c.stdout.String())
	for i, key := range s.Want.Keys {
		var values []any
		for _, column := range s.Want.Values {
			values = append(values, column[i])
		}
		want = append(want, fmt.Sprintf("%v %q %v", s.Want.Indices[i], key, values))
	}
	// The order among tuples of one index is open.
	for start, end := 0, 1; start < len(rows); end++ {
		if end == len(rows) || rows[end]["index"] != rows[start]["index"] {
			slices.SortFunc(rows[start:end], func(a, b row) int { return cmp.Compare(a["key"].(string), b["key"].(string)) })
			start = end
		}
	}
	for _, r := range rows {
		got = append(got, fmt.Sprintf("%v %q %v", r["index"], r["key"], r["values"]))
	}
	equal(c.t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}
