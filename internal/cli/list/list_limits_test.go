package list

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/cli/core"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/inputcost"
	"github.com/dfnode/dfnode/tensor"
)

func readPush(text []byte) error {
	_, err := elementsFrom(core.NewApp(bytes.NewReader(text), io.Discard, io.Discard), nil, tensor.Spec{DType: tensor.Int8})
	return err
}

func TestInputPastALimitCostsNoMoreForBeingLongerreadPush(t *testing.T) {
	inputcost.Check(t, "250,000 values", readPush, wire.MaxKeys+1, func(n int) string { return strings.Repeat("0\n", n) })
}
