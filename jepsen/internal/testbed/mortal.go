package testbed

import (
	"context"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/dfnode/dfnode/client"
)

// Mortal is a client that can also freeze.
type Mortal struct {
	Client
	frozen atomic.Bool
}

// NewMortal returns a client that knows only the nodes given.
func (b *Testbed) NewMortal(name string, nodes []*Node) (*Mortal, error) {
	way, err := b.Network.Attach(name)
	if err != nil {
		return nil, err
	}
	m := &Mortal{Client: Client{Name: name, way: way}}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := way.Dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return mortalConn{conn, &m.frozen}, nil
	}
	m.Client.Client, err = client.New(Endpoints(nodes), client.WithCredentials(b.nextWriter()), client.WithDialOptions(grpc.WithContextDialer(dial)))
	if err != nil {
		way.Close()
		return nil, err
	}
	return m, nil
}

// Freeze is how SIGSTOP or the loss of its host looks to the cluster: its connections stay open, and carry nothing more.
func (m *Mortal) Freeze() { m.frozen.Store(true) }

type mortalConn struct {
	net.Conn
	frozen *atomic.Bool
}

func (c mortalConn) Write(data []byte) (int, error) {
	if c.frozen.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}
