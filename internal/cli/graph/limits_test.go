package graph

import (
	"bytes"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/inputcost"
)

func readGraph(text []byte) error {
	_, err := parseDefinition(bytes.NewReader(text))
	return err
}

func TestInputPastALimitCostsNoMoreForBeingLongerreadGraph(t *testing.T) {
	inputcost.Check(t, "250000 nodes", readGraph, wire.MaxKeys+1, func(n int) string { return `{"nodes":` + inputcost.List("{}", n) + "}" })
	inputcost.Check(t, "fields and edges", readGraph, wire.MaxFields+1, func(n int) string { return `{"nodes":[{"after":` + inputcost.List(`""`, n) + "}]}" })
}
