package tcpstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

// connection runs a client's requests in order. It does not stop for a write that has no reply, nor
// for a wait.
type connection struct {
	*Server
	conn    net.Conn
	process *activity.Process
	// ctx ends with the reason to hang up.
	ctx    context.Context
	hangUp context.CancelCauseFunc
	// written is closed once the writes so far have been answered.
	written chan struct{}
	waits   waits
	// sighting is nil unless the latest request was a WAIT for one key.
	sighting *sighting
	joined   map[*run]func() // how to leave each
	worked   bool            // it has touched a key that is no agent's
	sending  sync.Mutex
}

func (s *Server) serve(conn net.Conn, process *activity.Process) {
	c := &connection{Server: s, conn: conn, process: process, written: make(chan struct{}), joined: map[*run]func(){}}
	close(c.written)
	c.ctx, c.hangUp = context.WithCancelCause(s.ctx)
	context.AfterFunc(c.ctx, func() { _ = conn.Close() })
	err := c.loop()
	c.waits.cancel()
	<-c.written
	for _, leave := range c.joined {
		leave()
	}
	c.hangUp(err)
	if cause := context.Cause(c.ctx); s.ctx.Err() == nil && !ordinary(cause) {
		s.logger.Warn("hung up on a TCPStore client", "client", conn.RemoteAddr(), "cause", cause)
	}
}

// ordinary reports whether a connection ended because its process did, or is about to.
func ordinary(cause error) bool {
	return errors.Is(cause, io.EOF) || errors.Is(cause, syscall.ECONNRESET) || errors.Is(cause, net.ErrClosed) ||
		errors.Is(cause, client.ErrStaleGeneration)
}

func (c *connection) loop() error {
	reader := bufio.NewReader(c.conn)
	if err := validate(reader); err != nil {
		return err
	}
	c.process.Reach()
	for c.ctx.Err() == nil {
		r, err := readRequest(reader)
		if err == nil {
			err = c.joinRuns(r.keys)
		}
		var reply []byte
		if err == nil {
			reply, err = c.execute(r)
		}
		if err != nil {
			return err
		}
		if reply != nil {
			c.send(c.ctx, c.written, reply)
		}
	}
	return nil
}

func validate(reader *bufio.Reader) error {
	first, err := reader.Peek(1)
	if err != nil {
		return err
	}
	if opcode(first[0]) == opValidate {
		if r, err := readRequest(reader); err != nil || r.number == magic {
			return err
		}
	}
	return errors.New("it did not greet as the TCPStore of PyTorch does")
}

// send holds a reply back until the earlier writes are known to have succeeded. A client that has gone
// is no error here: what it sent before must still be read and run.
func (c *connection) send(ctx context.Context, written <-chan struct{}, reply []byte) {
	select {
	case <-written:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		c.sending.Lock()
		defer c.sending.Unlock()
		_, _ = c.conn.Write(reply)
	}
}

// start begins a write that has no reply.
func (c *connection) start(ops ...client.StoreOperation) error {
	weight := int64(writeOverhead)
	for _, op := range ops {
		weight += int64(len(op.Key) + len(op.Value))
	}
	if err := c.pipeline.Acquire(c.ctx, weight); err != nil {
		return err
	}
	wait, before, written := c.store.StartUpdate(c.ctx, ops...), c.written, make(chan struct{})
	c.written = written
	go func() {
		defer close(written)
		defer c.pipeline.Release(weight)
		if _, err := wait(); err != nil {
			c.hangUp(fmt.Errorf("a write failed: %w", err))
		}
		<-before
	}()
	return nil
}
