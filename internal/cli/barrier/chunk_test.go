package barrier

import (
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/text/tensorjson"
	"github.com/dfnode/dfnode/tensor"
)

func TestChunkSizeBoundsItsRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spec := tensor.Spec{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}
	var c chunk
	for range 5000 {
		e := entry{Row: tensorjson.Row{Key: strings.Repeat("k", random.IntN(300)), Values: []tensor.Tensor{tensor.Vector(make([]uint8, random.IntN(300)))}}}
		c.add(e, e.requestBytes([]tensor.Spec{spec}, true), false)
	}
	values, err := wire.Pack(c.values(0))
	if err != nil {
		t.Fatal(err)
	}
	size := proto.Size(&pb.InsertRequest{Name: strings.Repeat("n", wire.MaxNameBytes), Component: 63, Keys: c.keys, Values: values, SkipDuplicates: true})
	if slack := wire.MaxRequestBytes - wholeChunkBytes; size < c.bytes || size > c.bytes+slack {
		t.Errorf("a chunk counted as %d bytes makes a request of %d", c.bytes, size)
	}
}
