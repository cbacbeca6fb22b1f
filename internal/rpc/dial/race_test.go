package dial

import (
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

func TestAFrozenNodeIsSaidToGiveNoAnswer(t *testing.T) {
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts, and nothing answers
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	nodes, err := NewNodes([]string{frozen.Addr().String()},
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: time.Second}))
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	if _, err = Open(t.Context(), t.Context(), nodes.conns[0]); briefly(err) != "no answer" {
		t.Fatalf("%v is shortened to %q", err, briefly(err))
	}
}
