package xla

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

func FuzzDecode(f *testing.F) {
	caller, task := &pb.Caller{Incarnation: 1, Service: 2}, &pb.LegacyTask{Job: "jax_worker", Rank: 1}
	for path, message := range map[string]proto.Message{
		currentService + "RegisterTask":   &pb.RegisterRequest{Incarnation: 1, Rank: 3},
		currentService + "InsertKeyValue": &pb.InsertRequest{Caller: caller, Pair: &pb.Pair{Key: "/a//b/", Value: []byte{0}}},
		currentService + "Barrier":        &pb.BarrierRequest{Caller: caller, Id: "b\n", Ranks: []int32{-1, 2}},
		legacyService + "RegisterTask":    &pb.LegacyRegisterRequest{Incarnation: 1, Task: task},
		legacyService + "GetAliveTasks":   &pb.LegacyAliveRequest{Task: task, Tasks: []*pb.LegacyTask{task}},
		legacyService + "GetKeyValue":     &pb.LegacyKeyRequest{Key: "k"},
	} {
		payload, _ := proto.Marshal(message)
		f.Add(path, payload)
	}
	f.Fuzz(func(t *testing.T, path string, payload []byte) {
		r, err := decode(path, payload)
		if err != nil {
			if !fault.Unimplemented.Has(err) {
				t.Errorf("%q is refused with %v", payload, err)
			}
			return
		}
		if size := len(r.key) + len(r.value) + len(r.ranks); size > len(payload) || !strings.HasSuffix(path, "/"+r.method) {
			t.Errorf("%s with %q was read as %+v", path, payload, r)
		}
		if key := storeKey(r.key); storeKey(strings.TrimPrefix(key, keyPrefix)) != key || strings.Contains(key, "//") {
			t.Errorf("%q is stored as %q", r.key, key)
		}
		if err := wire.CheckName("sync point", pointName(r.key, r.number)); err != nil {
			t.Error(err)
		}
	})
}
