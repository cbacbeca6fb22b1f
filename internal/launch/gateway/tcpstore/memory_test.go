package tcpstore

import (
	"bufio"
	"net"
	"sync"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// serveMemory returns a way into a store, which lists the waits of its own clients.
func serveMemory(t *testing.T, store *Memory) gateway {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var clients sync.Map
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c := store.NewClient(conn)
			clients.Store(c, nil)
			go func() {
				defer conn.Close()
				_ = c.Serve(bufio.NewReader(conn))
			}()
		}
	}()
	return gateway{t: t, address: listener.Addr().String(), waits: func() (waits []activity.Wait) {
		for c := range clients.Range {
			waits = append(waits, c.(*MemoryClient).Waits()...)
		}
		return waits
	}}
}

func TestProtocolInMemory(t *testing.T) {
	t.Parallel()
	for name, test := range protocolTests {
		t.Run(name, func(t *testing.T) {
			var store Memory
			test(serveMemory(t, &store), serveMemory(t, &store))
		})
	}
}
