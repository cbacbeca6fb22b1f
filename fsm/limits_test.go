package fsm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func TestAFullClusterServesWhatFreesSpace(t *testing.T) {
	r, producer, consumer := withQueue(t)
	r.do(producer, insertInto("q", 0, "a", "b"))
	r.do(producer, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxStateBytes: 1, MaxWaits: 1}})
	r.fails(r.start(producer, insertInto("q", 0, "c")), fault.Limit, "max_state_bytes")
	r.fails(r.start(producer, queueOf("other")), fault.Limit, "max_state_bytes")
	r.took(r.start(consumer, takeOf(1)), "a")

	waiting := r.start(consumer, takeOf(2))
	r.fails(r.start(consumer, takeOf(2)), fault.Limit, "max_waits")
	r.do(producer, &pb.DeleteBarrierRequest{Name: "q"})
	r.fails(waiting, fault.Deleted, `barrier "q" was deleted`)
}

func TestObjectsAndCallersAreLimited(t *testing.T) {
	r, producer, _ := withQueue(t)
	r.do(producer, &pb.SetLimitsRequest{Limits: &pb.Limits{MaxObjects: 1, MaxCallers: leastCallers}})
	r.fails(r.start(producer, queueOf("other")), fault.Limit, "max_objects")
	r.do(producer, queueOf("q"))
	for range leastCallers - 2 {
		r.register()
	}
	r.fails(r.start(r.register(), queueOf("q")), fault.Limit, "max_callers")
}

func TestBadRequestsNameTheirCauseAndChangeNothing(t *testing.T) {
	r, producer, _ := withQueue(t)
	shaped := func(dtype pb.DType, shape ...int64) *pb.CreateBarrierRequest {
		return &pb.CreateBarrierRequest{Name: "new", Components: []*pb.TensorSpec{{Dtype: dtype, Shape: shape}}}
	}
	batch := func(data string, shape ...int64) *pb.InsertRequest {
		return &pb.InsertRequest{Name: "q", Keys: []string{"a"}, Values: &pb.TensorBatch{Dtype: pb.DType_D_TYPE_INT32, Shape: shape, Data: []byte(data)}}
	}
	const int32s = pb.DType_D_TYPE_INT32
	for _, c := range []struct {
		request proto.Message
		kind    fault.Kind
		cause   string
	}{
		{queueOf(""), fault.Invalid, "name is empty"},
		{queueOf(strings.Repeat("n", 257)), fault.Invalid, "name limit of 256"},
		{queueOf("a\x1b[2J"), fault.Invalid, "control character"},
		{&pb.CreateBarrierRequest{Name: "new"}, fault.Invalid, "1 to 64 components"},
		{shaped(0), fault.Invalid, "unknown dtype"},
		{shaped(256 + int32s), fault.Invalid, "unknown dtype"},
		{shaped(int32s, 0), fault.Invalid, "dimension of zero"},
		{shaped(int32s, -2), fault.Invalid, "negative dimension"},
		{shaped(int32s, 1<<32, 1<<32), fault.Invalid, "overflows"},
		{shaped(int32s, 1<<23), fault.Invalid, "value limit"},
		{shaped(int32s, make([]int64, 33)...), fault.Invalid, "rank 33"},
		{&pb.CreateBarrierRequest{Name: "new", Components: queueOf("").Components, Options: &pb.BarrierOptions{Capacity: -1}}, fault.Invalid, "capacity -1"},
		{&pb.CreateBarrierRequest{Name: "q", Components: shaped(int32s, 2).Components}, fault.Exists, "[int32], not [int32:2]"},
		{&pb.CreateBarrierRequest{Name: "q", Components: queueOf("").Components, Options: &pb.BarrierOptions{Capacity: 4}}, fault.Exists, "capacity 0, not capacity 4"},
		{insertInto("none", 0, "a"), fault.NotFound, `"none" does not exist`},
		{insertInto("q", -1, "a"), fault.Invalid, "component -1"},
		{insertInto("q", 0, strings.Repeat("k", 1025)), fault.Invalid, "key limit of 1024"},
		{insertInto("q", 0, make([]string, wire.MaxKeys+1)...), fault.Limit, "limit of 250000 keys"},
		{batch("123", 1), fault.Invalid, "needs 4 bytes"},
		{batch("12345", 1), fault.Invalid, "1 bytes more"},
		{batch("12345678", 2), fault.Invalid, "1 keys but 2 values"},
		{batch("", 1, math.MaxInt64, 2), fault.Invalid, "overflows"},
		{batch("1234", 1, -1), fault.Invalid, "varying sizes"},
		{batch("1234", 1, 1), fault.Invalid, "is int32:1, but component 0 is int32"},
		{batch(strings.Repeat("x", wire.MaxRequestBytes), 1), fault.Limit, "request limit"},
		{takeOf(-1), fault.Invalid, "negative count"},
		{takeOf(math.MaxInt64), fault.Limit, "reply limit"},
		{&pb.TakeRequest{Name: "q", Count: 1, Timeout: durationpb.New(-time.Second)}, fault.Invalid, "timeout is -1s"},
		{&pb.TakeRequest{Name: "q", Count: 1, Lease: &durationpb.Duration{Seconds: math.MaxInt64}}, fault.Invalid, "ten years"},
		{&pb.TakeRequest{Name: "q", Count: 1, Lease: durationpb.New(0)}, fault.Invalid, "longer than zero"},
		{&pb.CreateBarrierRequest{Name: "new", Components: slices.Repeat([]*pb.TensorSpec{{}}, wire.MaxFields)}, fault.Limit, "limit of 1000000 fields"},
		{&pb.AcknowledgeRequest{Name: "q", Positions: make([]int64, wire.MaxKeys+1)}, fault.Limit, "positions are over the limit"},
		{&pb.ReleaseRequest{Name: "q", Positions: make([]int64, wire.MaxKeys+1)}, fault.Limit, "positions are over the limit"},
	} {
		before := r.barrier("q")
		r.fails(r.start(producer, c.request), c.kind, c.cause)
		if after := r.barrier("q"); !proto.Equal(before, after) || r.state.objects.Len() != 1 {
			t.Fatalf("the request refused for %q changed the state", c.cause)
		}
	}
}

func TestEveryMethodIsTheReadOrWriteThatItsProtoSays(t *testing.T) {
	for path, m := range operations.methods {
		if (m.read != nil) != wire.IsRead(path) {
			t.Errorf("%s is marked otherwise in its proto", path)
		}
	}
}

func TestListingsComeInPages(t *testing.T) {
	r, producer, _ := withQueue(t)
	pair := queueOf("pair")
	pair.Components = append(pair.Components, pair.Components[0])
	r.do(producer, pair)
	r.do(producer, insertInto("pair", 1, "z", "y:1", ""))
	r.do(producer, insertInto("pair", 0, "a", "b"))
	var listed []string
	for token, pages := "", 0; token != "" || pages == 0; pages++ {
		var page pb.ListIncompleteResponse
		if err := r.query(&pb.ListIncompleteRequest{Name: "pair", PageSize: 1, PageToken: token}, &page); err != nil || len(page.Keys) != 1 {
			t.Fatalf("got %v, %v", &page, err)
		}
		listed, token = append(listed, fmt.Sprint(page.Keys[0].Key, page.Keys[0].Missing)), page.NextPageToken
	}
	if got := strings.Join(listed, " "); got != "[0] y:1[0] z[0] a[1] b[1]" {
		t.Fatalf("listed %s", got)
	}

	r.do(producer, queueOf("pairs"))
	var page pb.ListBarriersResponse
	if err := r.query(&pb.ListBarriersRequest{Prefix: "pair", PageSize: 1}, &page); err != nil || page.NextPageToken != "pairs" {
		t.Fatalf("got %v, %v", &page, err)
	}
	if err := r.query(&pb.ListBarriersRequest{Prefix: "pair", PageToken: "pairs"}, &page); err != nil || len(page.Barriers) != 1 || page.NextPageToken != "" {
		t.Fatalf("got %v, %v", &page, err)
	}
	if err := r.query(&pb.ListIncompleteRequest{Name: "pair", PageToken: "junk"}, nil); !fault.Invalid.Has(err) {
		t.Fatalf("a made-up token got %v", err)
	}
}
