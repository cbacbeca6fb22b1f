package gossip

import (
	"bufio"
	"crypto/ed25519"
	"log"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// bindAttempts is for port 0, where the port that is free for TCP may be taken for UDP.
	bindAttempts = 10
	// firstByteTimeout drops a connection that says nothing.
	firstByteTimeout = 30 * time.Second
)

// port is memberlist's transport, with the checks taken out of its TCP connections.
type port struct {
	*memberlist.NetTransport
	key     ed25519.PrivateKey
	streams chan net.Conn
	closed  chan struct{}
}

func listen(bind *net.TCPAddr, key ed25519.PrivateKey, logger *log.Logger) (*port, error) {
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.IP.String()}, BindPort: bind.Port, Logger: logger}
	transport, err := memberlist.NewNetTransport(config)
	for attempt := 1; err != nil && bind.Port == 0 && attempt < bindAttempts; attempt++ {
		transport, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	p := &port{NetTransport: transport, key: key, streams: make(chan net.Conn), closed: make(chan struct{})}
	go p.accept()
	return p, nil
}

func (p *port) StreamCh() <-chan net.Conn { return p.streams }

func (p *port) Shutdown() error {
	defer close(p.closed)
	return p.NetTransport.Shutdown()
}

func (p *port) accept() {
	for {
		select {
		case conn := <-p.NetTransport.StreamCh():
			go p.route(peekedConn{conn, bufio.NewReaderSize(conn, 1+nonceBytes)})
		case <-p.closed:
			return
		}
	}
}

func (p *port) route(conn peekedConn) {
	_ = conn.SetDeadline(time.Now().Add(firstByteTimeout)) // fails only if it is closed
	switch first, err := conn.reader.Peek(1); {
	case err != nil:
	case first[0] == checkTag:
		answerCheck(conn, p.key)
	default:
		select {
		case p.streams <- conn:
			return
		case <-p.closed:
		}
	}
	_ = conn.Close()
}

// peekedConn reads through the buffer that holds its first bytes.
type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }
