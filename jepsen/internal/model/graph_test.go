package model

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestLiveAgreesWithTensorFlow(t *testing.T) {
	text, err := os.ReadFile("../../../testdata/traces/graph.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var trace struct {
			Name  string
			Nodes []GraphNode
			Want  struct{ Live []string }
		}
		if err := json.Unmarshal([]byte(line), &trace); err != nil {
			t.Fatal(err)
		}
		live := Live(trace.Nodes)
		for _, n := range trace.Nodes {
			if live[n.Name] != slices.Contains(trace.Want.Live, n.Name) {
				t.Errorf("%s: %s is live: %v", trace.Name, n.Name, live[n.Name])
			}
		}
	}
}
