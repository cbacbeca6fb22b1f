package gossip

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/semaphore"
)

// maxBufferedBytes bounds the messages of all connections together.
const maxBufferedBytes = 4 * maxStreamBytes

// filter is a transport that lets only valid messages reach memberlist, answers to its own calls included.
type filter struct {
	memberlist.Transport
	keyring *memberlist.Keyring // nil for gossip in the clear
	logger  *log.Logger
	room    *semaphore.Weighted
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
	stop    func() error
}

func newFilter(inner memberlist.Transport, keyring *memberlist.Keyring, logger *log.Logger) *filter {
	f := &filter{
		Transport: inner, keyring: keyring, logger: logger, room: semaphore.NewWeighted(maxBufferedBytes),
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn), closed: make(chan struct{}),
	}
	f.stop = sync.OnceValue(func() error {
		defer close(f.closed)
		return inner.Shutdown()
	})
	go relay(inner.PacketCh(), f.packets, f.closed, f.admit)
	go relay(inner.StreamCh(), f.streams, f.closed, func(conn net.Conn) (net.Conn, bool) { return f.wrap(conn), true })
	return f
}

func relay[T any](from <-chan T, to chan<- T, closed <-chan struct{}, pass func(T) (T, bool)) {
	for {
		select {
		case item := <-from:
			if item, ok := pass(item); ok {
				select {
				case to <- item:
				case <-closed:
				}
			}
		case <-closed:
			return
		}
	}
}

func (f *filter) PacketCh() <-chan *memberlist.Packet { return f.packets }
func (f *filter) StreamCh() <-chan net.Conn           { return f.streams }
func (f *filter) Shutdown() error                     { return f.stop() }

func (f *filter) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	conn, err := f.Transport.DialTimeout(address, timeout)
	if err != nil {
		return nil, err
	}
	return f.wrap(conn), nil
}

func (f *filter) keys() [][]byte {
	if f.keyring == nil {
		return nil
	}
	return f.keyring.GetKeys()
}

func (f *filter) admit(packet *memberlist.Packet) (*memberlist.Packet, bool) {
	if err := validatePacket(packet.Buf, f.keys()); err != nil {
		f.logger.Printf("[ERR] memberlist: refused a packet from %v: %v", packet.From, err)
		return nil, false
	}
	packet.Buf = bytes.Clone(packet.Buf) // or memberlist's queues keep 64 KiB for each
	return packet, true
}

func (f *filter) wrap(conn net.Conn) net.Conn { return &filteredConn{Conn: conn, filter: f} }

// filteredConn reads a whole message before it gives out any. memberlist uses it on one goroutine.
type filteredConn struct {
	net.Conn
	filter  *filter
	message bytes.Buffer
	held    int64 // of the filter's room
	end     error // what follows the message; nil until that is read
}

func (c *filteredConn) Read(into []byte) (int, error) {
	if c.end == nil {
		c.end = c.receive()
	}
	if c.message.Len() == 0 {
		return 0, c.end
	}
	return c.message.Read(into)
}

func (c *filteredConn) receive() error {
	err := validateStream(io.TeeReader(bufio.NewReader(readerFunc(c.readWithinLimits)), &c.message), c.filter.keys())
	switch {
	case err == nil:
		return io.EOF
	case c.message.Len() == 0:
		return err
	}
	c.message.Truncate(1) // from the type alone, memberlist tells a sender that only one side encrypts
	return fmt.Errorf("refused a message: %w", err)
}

func (c *filteredConn) readWithinLimits(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	switch {
	case c.held+int64(n) > maxStreamBytes:
		return 0, fmt.Errorf("it is over the limit of %d bytes", maxStreamBytes)
	case !c.filter.room.TryAcquire(int64(n)):
		return 0, errors.New("too many large messages are arriving at once")
	}
	c.held += int64(n)
	return n, err
}

func (c *filteredConn) Close() error {
	c.filter.room.Release(c.held)
	c.held = 0
	return c.Conn.Close()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }
