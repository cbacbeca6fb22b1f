// Package link carries lines of JSON between a launcher and a process that it has started.
//
// The process finds a port on loopback and a secret in its environment, which reach it through any wrapper.
package link

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net"
	"time"

	"github.com/dfnode/dfnode/internal/launch/host"
)

const (
	// Variable holds the port, a colon and the secret. The process sends the secret as its first line.
	Variable = "DFNODE_LINK"

	greetingPatience = time.Minute
	maxLineBytes     = 1 << 20
)

// Link is to one process. It is safe for concurrent use.
type Link struct {
	listener net.Listener
	secret   string
	outbox   chan any
	ctx      context.Context
	stop     context.CancelFunc
}

// Open listens for a process, and calls receive with each of its lines in turn.
func Open(receive func(line []byte)) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, secret: rand.Text(), outbox: make(chan any, 64)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go l.serve(conn, receive)
		}
	}()
	return l, nil
}

// Env returns the entry for the process's environment.
func (l *Link) Env() string { return Variable + "=" + host.Port(l.listener) + ":" + l.secret }

// Send does not wait, even for a process that has yet to connect. One that reads nothing misses what is over 64.
func (l *Link) Send(message any) {
	select {
	case l.outbox <- message:
	default:
	}
}

// Close hangs up.
func (l *Link) Close() {
	l.stop()
	_ = l.listener.Close()
}

func (l *Link) serve(conn net.Conn, receive func([]byte)) {
	defer conn.Close()
	defer context.AfterFunc(l.ctx, func() { _ = conn.Close() })()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLineBytes)
	_ = conn.SetReadDeadline(time.Now().Add(greetingPatience))
	if !lines.Scan() || subtle.ConstantTimeCompare(lines.Bytes(), []byte(l.secret)) != 1 || l.listener.Close() != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	go l.write(json.NewEncoder(conn))
	for lines.Scan() {
		receive(lines.Bytes())
	}
}

func (l *Link) write(to *json.Encoder) {
	for {
		select {
		case message := <-l.outbox:
			_ = to.Encode(message) // if the process is gone, its exit tells
		case <-l.ctx.Done():
			return
		}
	}
}
