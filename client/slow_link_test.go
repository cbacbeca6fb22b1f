package client_test

import (
	"bytes"
	"context"
	"net"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// slowConn moves 768 KiB a second in each direction.
type slowConn struct{ net.Conn }

func pace(bytes int, err error) (int, error) {
	time.Sleep(time.Duration(bytes) * time.Second / (768 << 10))
	return bytes, err
}

func (c slowConn) Read(data []byte) (int, error)  { return pace(c.Conn.Read(data)) }
func (c slowConn) Write(data []byte) (int, error) { return pace(c.Conn.Write(data)) }

func TestMessagesThatOutlastTheWatchdogsPatienceArrive(t *testing.T) {
	t.Parallel()
	ctx, nodes := t.Context(), testcluster.Start(t, 1)
	slowStore := func() *client.Store {
		c, err := client.New(nodes.Endpoints(), client.WithDialOptions(grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			return slowConn{conn}, err
		})))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		return c.Job("j").Store(0)
	}
	value, fast, up, down := bytes.Repeat([]byte("0123456789abcde"), 1<<20), nodes.Client(t).Job("j").Store(0), slowStore(), slowStore()
	if err := fast.Set(ctx, "down", value); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	var upload errgroup.Group
	upload.Go(func() error { return up.Set(ctx, "up", value) })
	if got, err := down.Get(ctx, "down"); err != nil || !bytes.Equal(got, value) {
		t.Errorf("%d bytes came down: %v", len(got), err)
	}
	if err := upload.Wait(); err != nil {
		t.Fatal(err)
	}
	if got, err := fast.Get(ctx, "up"); err != nil || !bytes.Equal(got, value) {
		t.Errorf("%d bytes went up: %v", len(got), err)
	}
}
