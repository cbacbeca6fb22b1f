package cli

import (
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/tensor"
)

// FuzzLineReader compares the reader with splitting the whole text.
func FuzzLineReader(f *testing.F) {
	const limit = 20
	f.Add("a\r\n\n \nb")
	f.Add("\xff\n" + strings.Repeat("x", limit+1))
	f.Fuzz(func(t *testing.T, text string) {
		lines, number := newLineReader(iotest.OneByteReader(strings.NewReader("\ufeff"+text)), limit), 0
		for want := range strings.Lines(text) {
			if number++; len(want) <= limit && strings.TrimSpace(want) == "" {
				continue
			}
			got, err := lines.next()
			if len(want) > limit && fault.Limit.Has(err) && lines.number == number {
				return
			}
			if err != nil || string(got) != want || len(got) > limit || lines.number != number {
				t.Fatalf("got line %d, %q, %v; want line %d, %q", lines.number, got, err, number, want)
			}
		}
		if got, err := lines.next(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %q, %v at the end", got, err)
		}
	})
}

func TestChunkSizeBoundsItsRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spec := tensor.Spec{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}
	var c chunk
	for range 5000 {
		e := entry{key: strings.Repeat("k", random.IntN(300)), value: tensor.Vector(make([]uint8, random.IntN(300)))}
		c.add(e, e.requestBytes(spec))
	}
	values, err := wire.Pack(c.values)
	if err != nil {
		t.Fatal(err)
	}
	size := proto.Size(&pb.InsertRequest{Name: strings.Repeat("n", wire.MaxNameBytes), Component: 63, Keys: c.keys, Values: values, SkipDuplicates: true})
	if slack := wire.MaxRequestBytes - wholeChunkBytes; size < c.bytes || size > c.bytes+slack {
		t.Errorf("a chunk counted as %d bytes makes a request of %d", c.bytes, size)
	}
}
