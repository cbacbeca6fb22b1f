// Package master is a generation's TCPStore, which the launcher of rank 0 serves from memory at MASTER_ADDR.
//
// The protocol has no authentication. So every launcher first connects with a secret from the generation's
// replicated store, which admits the address that it comes from, as that appears here. On that connection it
// then asks what the clients at its address wait for.
package master

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/dfnode/dfnode/internal/launch/gateway/tcpstore"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

const (
	// launcherByte starts a launcher's connection, and is no opcode of PyTorch's.
	launcherByte = 0xDF
	// greetingPatience is how long a stranger has to show the secret.
	greetingPatience = 10 * time.Second
	// acceptPause gives a process that is out of file descriptors time to free some.
	acceptPause = 100 * time.Millisecond
)

// Server is safe for concurrent use.
type Server struct {
	// Secret admits a host.
	Secret string

	store   tcpstore.Memory
	logger  *slog.Logger
	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup

	mu      sync.Mutex
	hosts   map[netip.Addr]*admitted
	serial  uint64
	clients int
	refused bool
}

// admitted is an address that launchers have come from.
type admitted struct {
	launchers int
	clients   map[uint64]connected
}

type connected struct {
	*tcpstore.MemoryClient
	port uint16
}

// survey is what a launcher is told of its address.
type survey struct {
	Now       time.Time
	Launchers int
	Clients   []surveyed
}

type surveyed struct {
	Serial uint64
	Port   uint16
	Waits  []activity.Wait `json:",omitempty"`
}

// Serve takes over a listener, and returns at once.
func Serve(listener net.Listener, logger *slog.Logger) *Server {
	s := &Server{Secret: rand.Text(), logger: logger, hosts: map[netip.Addr]*admitted{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.serving.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close()
	})
	s.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				logger.Warn("cannot accept a TCPStore client", "error", err)
				time.Sleep(acceptPause)
			default:
				s.serving.Go(func() { s.serve(conn) })
			}
		}
	})
	return s
}

// Busy reports whether a process is connected.
func (s *Server) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients > 0
}

// Close hangs up on everyone.
func (s *Server) Close() {
	s.stop()
	s.serving.Wait()
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	from, reader := conn.RemoteAddr().(*net.TCPAddr).AddrPort(), bufio.NewReader(conn)
	s.mu.Lock()
	host := s.hosts[from.Addr()]
	s.mu.Unlock()
	if host == nil {
		_ = conn.SetReadDeadline(time.Now().Add(greetingPatience))
	}
	switch first, err := reader.Peek(1); {
	case err != nil:
	case first[0] == launcherByte:
		s.serveLauncher(conn, reader, from.Addr())
	case host == nil:
		s.refuse(from.Addr())
	default:
		s.serveClient(reader, host, connected{s.store.NewClient(conn), from.Port()})
	}
}

func (s *Server) refuse(from netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.refused {
		s.refused = true
		s.logger.Warn("the store at MASTER_ADDR refused a client: only the hosts of the generation's tasks may connect", "from", from)
	}
}

func (s *Server) serveClient(reader *bufio.Reader, host *admitted, c connected) {
	s.mu.Lock()
	s.serial++
	s.clients++
	serial := s.serial
	host.clients[serial] = c
	s.mu.Unlock()
	if err := c.Serve(reader); err != nil {
		s.logger.Warn("hung up on a TCPStore client", "cause", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients--
	delete(host.clients, serial)
}

// serveLauncher answers the greeting, and each byte after it, with a survey.
func (s *Server) serveLauncher(conn net.Conn, reader *bufio.Reader, from netip.Addr) {
	greeting := make([]byte, 1+len(s.Secret))
	if _, err := io.ReadFull(reader, greeting); err != nil || subtle.ConstantTimeCompare(greeting[1:], []byte(s.Secret)) != 1 {
		s.refuse(from)
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	s.mu.Lock()
	host := s.hosts[from]
	if host == nil {
		host = &admitted{clients: map[uint64]connected{}}
		s.hosts[from] = host
	}
	host.launchers++
	s.mu.Unlock()
	for replies := json.NewEncoder(conn); replies.Encode(s.survey(host)) == nil; {
		if _, err := reader.ReadByte(); err != nil {
			return
		}
	}
}

func (s *Server) survey(host *admitted) survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := survey{Now: time.Now(), Launchers: host.launchers}
	for serial, c := range host.clients {
		found.Clients = append(found.Clients, surveyed{serial, c.port, c.Waits()})
	}
	return found
}
