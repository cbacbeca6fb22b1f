package barrier

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/tensor"
)

func TestBalancedSharesHaveNearlyEqualLengths(t *testing.T) {
	b, _ := New(Definition{Name: "b", Components: []tensor.Spec{{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}}})
	for length := range 64 { // in order, so that plain shares would differ most
		mustInsert(t, b, Insert{Keys: []string{"k"}, Columns: []Column{{0, []tensor.Tensor{tensor.Vector(make([]uint8, length))}}}})
	}
	for index := range int64(4) {
		if _, err := b.Take(0, uint64(index+1), Take{Count: 64, Share: Share{Round: -5, Index: index, Shares: 4, Balance: 1}}); err != nil {
			t.Fatal(err)
		}
	}
	var sizes []string
	for _, o := range b.Advance(0, consume.Freely{}, Unlimited) {
		share := setOf(o.Taken)
		sizes = append(sizes, fmt.Sprint(share.count, "/", share.bytes-share.count))
	}
	if got := strings.Join(sizes, " "); got != "16/504 16/504 16/504 16/504" {
		t.Errorf("the shares are %s", got)
	}
}

func TestProducersOfDifferentKeysDoNotDeadlockAtTheIncompleteCapacity(t *testing.T) {
	b, _ := New(Definition{Name: "b", Components: []tensor.Spec{{DType: tensor.Int32}, {DType: tensor.Int32}}, Options: &pb.BarrierOptions{IncompleteCapacity: 1}})
	var waited []bool
	for ticket, component := range []int{0, 0, 1} {
		_, waits, _ := b.Insert(0, uint64(ticket), Insert{Keys: []string{fmt.Sprint(ticket)}, Columns: []Column{{component, []tensor.Tensor{tensor.Scalar(int32(1))}}}}, Unlimited)
		waited = append(waited, waits)
	}
	if ended := b.Advance(0, consume.Freely{}, Unlimited); fmt.Sprint(waited) != "[false true false]" || len(ended) != 1 || !ended[0].Inserted {
		t.Errorf("the inserts waited %v, and then %+v ended", waited, ended)
	}
}
