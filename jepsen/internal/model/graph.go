package model

import "strings"

// The kinds of op on a graph.
const (
	Define   = "define"
	Claim    = "claim"
	Complete = "complete"
	Retry    = "retry"
)

// GraphNode is a node with the branch that it takes, if it is a switch.
type GraphNode struct {
	Name   string   `json:"name"`
	Kind   string   `json:"kind"`
	Inputs []string `json:"inputs,omitempty"`
	After  []string `json:"after,omitempty"`
	Branch int      `json:"branch,omitempty"`
}

// GraphCall is the input of an op. A definition has Nodes, each after those that it depends on.
type GraphCall struct {
	Nodes []GraphNode `json:"nodes,omitempty"`
	Node  string      `json:"node,omitempty"`
	Token uint64      `json:"token,omitempty"`
}

// GraphClaim is the output of a claim. A node is completed with its token as its value, so Inputs says
// which completion each input came from.
type GraphClaim struct {
	Node    string            `json:"node"`
	Token   uint64            `json:"token"`
	Attempt int               `json:"attempt"`
	Inputs  map[string]uint64 `json:"inputs,omitempty"`
}

// Source returns the node that an input comes from.
func Source(input string) string {
	name, _, _ := strings.Cut(input, ":")
	return name
}

// Live returns the live nodes, and the live outputs of switches under names such as "s:1".
func Live(nodes []GraphNode) map[string]bool {
	live := map[string]bool{}
	for _, n := range nodes {
		all, some := true, false
		for _, input := range n.Inputs {
			all, some = all && live[input], some || live[input]
		}
		for _, name := range n.After {
			all = all && live[name]
		}
		if live[n.Name] = all; n.Kind == "merge" {
			live[n.Name] = some
		}
		if n.Kind == "switch" {
			live[n.Name+":0"], live[n.Name+":1"] = all && n.Branch == 0, all && n.Branch == 1
		}
	}
	return live
}
