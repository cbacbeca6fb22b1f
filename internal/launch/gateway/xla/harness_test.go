package xla

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/dfnode/dfnode/internal/launch/gateway/xla/xlapb"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

type gateway struct {
	*Server
	t       *testing.T
	address string
}

func startGateway(t *testing.T, cluster *testcluster.Cluster, config Config) gateway {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config.Client, config.Job, config.Logger = cluster.Client(t), t.Name(), slog.New(slog.NewTextHandler(t.Output(), nil))
	server := Serve(listener, config)
	t.Cleanup(server.Close)
	return gateway{server, t, listener.Addr().String()}
}

// peer speaks the current format, as one JAX process.
type peer struct {
	*grpc.ClientConn
	t      *testing.T
	ctx    context.Context
	rank   int32
	caller *pb.Caller
}

func (g gateway) dial(rank int) *peer {
	g.t.Helper()
	conn, err := grpc.NewClient(g.address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { _ = conn.Close() })
	return &peer{conn, g.t, testcluster.Context(g.t), int32(rank), &pb.Caller{Incarnation: rand.Uint64() | 1}}
}

// run registers a process at each of the gateways, in the order of their ranks.
func run(gateways ...gateway) (peers []*peer) {
	var calls []*call
	for rank, g := range gateways {
		peers = append(peers, g.dial(rank))
		calls = append(calls, peers[rank].register())
	}
	for rank, call := range calls {
		var service pb.Service
		call.ok(&service)
		peers[rank].caller.Service = service.GetIncarnation()
	}
	return peers
}

// call is under way until one of its methods is asked.
type call struct {
	t        *testing.T
	done     chan struct{}
	response emptypb.Empty
	trailer  metadata.MD
	err      error
}

func (p *peer) call(path string, request proto.Message) *call {
	c, ctx := &call{t: p.t, done: make(chan struct{})}, p.ctx
	request = proto.Clone(request)
	go func() {
		defer close(c.done)
		c.err = p.Invoke(ctx, path, request, &c.response, grpc.Trailer(&c.trailer))
	}()
	return c
}

func (p *peer) register() *call {
	return p.call(currentService+"RegisterTask", &pb.RegisterRequest{Incarnation: p.caller.GetIncarnation(), Rank: p.rank})
}

func (p *peer) plain(method string) *call {
	return p.call(currentService+method, &pb.PlainRequest{Caller: p.caller})
}

func (p *peer) key(method, key string) *call {
	return p.call(currentService+method, &pb.KeyRequest{Caller: p.caller, Key: key, Delta: 2})
}

func (p *peer) insert(key, value string, overwrite bool) *call {
	return p.call(currentService+"InsertKeyValue", &pb.InsertRequest{Caller: p.caller, Pair: pair(key, value), Overwrite: overwrite})
}

// barrier waits without limit if timeoutMS is zero.
func (p *peer) barrier(id string, counter, timeoutMS int64, ranks ...int32) *call {
	if timeoutMS == 0 {
		timeoutMS = 1<<63 - 1
	}
	return p.call(currentService+"Barrier", &pb.BarrierRequest{Caller: p.caller, Id: id, Counter: counter, TimeoutMs: timeoutMS, Ranks: ranks})
}

func (p *peer) alive(ranks ...int32) *call {
	return p.call(currentService+"GetAliveTasks", &pb.AliveRequest{Caller: p.caller, Ranks: ranks})
}

func pair(key, value string) *pb.Pair { return &pb.Pair{Key: key, Value: []byte(value)} }

// ok decodes the response into each message given.
func (c *call) ok(responses ...proto.Message) {
	c.t.Helper()
	if <-c.done; c.err != nil {
		c.t.Fatal(c.err)
	}
	for _, response := range responses {
		if err := proto.Unmarshal(c.response.ProtoReflect().GetUnknown(), response); err != nil {
			c.t.Fatal(err)
		}
	}
}

func (c *call) gives(want proto.Message) {
	c.t.Helper()
	got := want.ProtoReflect().New().Interface()
	if c.ok(got); !proto.Equal(got, want) {
		c.t.Fatalf("got %v, want %v", got, want)
	}
}

// fails also checks for the payload without which JAX takes an error for one of the network.
func (c *call) fails(code codes.Code, phrases ...string) *call {
	c.t.Helper()
	if <-c.done; status.Code(c.err) != code {
		c.t.Fatalf("got %v, want %v", c.err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(c.err.Error(), phrase) {
			c.t.Errorf("%q lacks %q", c.err, phrase)
		}
	}
	return c.carries("CoordinationServiceError", &emptypb.Empty{})
}

func (c *call) carries(name string, want proto.Message) *call {
	c.t.Helper()
	var details pb.Payloads
	_ = proto.Unmarshal([]byte(strings.Join(c.trailer.Get("grpc-status-details-bin"), "")), &details)
	payload, found := details.GetPayloads()["type.googleapis.com/tensorflow."+name]
	got := want.ProtoReflect().New().Interface()
	if err := proto.Unmarshal(payload, got); !found || err != nil || !proto.Equal(got, want) {
		c.t.Fatalf("%v carries %v, want %s %v", c.err, &details, name, want)
	}
	return c
}

func shutDown(peers ...*peer) {
	for _, call := range each(peers, func(p *peer) *call { return p.plain("ShutdownTask") }) {
		call.ok()
	}
}

func each(peers []*peer, start func(*peer) *call) (calls []*call) {
	for _, p := range peers {
		calls = append(calls, start(p))
	}
	return calls
}
