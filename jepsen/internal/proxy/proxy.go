package proxy

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
)

const (
	// retransmission is what a lost segment costs a stream: the least timeout of Linux's TCP.
	retransmission = 200 * time.Millisecond
	chunkBytes     = 32 << 10
	// chunksInFlight is a stream's window, each way.
	chunksInFlight = 64
)

// Proxy is one host's way out.
type Proxy struct {
	network *Network
	host    string
	streams net.Listener
	packets *net.UDPConn
	ctx     context.Context
	// Close takes the host off the network: its streams break, and it can open no more.
	Close context.CancelFunc
}

// Attach starts a proxy for a host, on loopback.
func (n *Network) Attach(host string) (*Proxy, error) {
	streams, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, errors.Join(err, streams.Close())
	}
	p := &Proxy{network: n, host: host, streams: streams, packets: packets}
	p.ctx, p.Close = context.WithCancel(n.ctx)
	context.AfterFunc(p.ctx, func() { _, _ = streams.Close(), packets.Close() })
	n.tasks.Go(p.acceptStreams)
	n.tasks.Go(p.forwardPackets)
	return p, nil
}

// Settings direct a process with fault hooks to this proxy.
func (p *Proxy) Settings() control.Settings {
	return control.Settings{StreamProxy: p.streams.Addr().String(), PacketProxy: p.packets.LocalAddr().String()}
}

// Dial opens a stream from this host.
func (p *Proxy) Dial(ctx context.Context, address string) (net.Conn, error) {
	if p.ctx.Err() != nil {
		return nil, net.ErrClosed // and its port may be another's by now
	}
	return control.Dial(ctx, p.streams.Addr().String(), address)
}

func (p *Proxy) forwardPackets() {
	buffer := make([]byte, 64<<10)
	for {
		size, err := p.packets.Read(buffer)
		if err != nil {
			return
		}
		packet := bytes.NewBuffer(bytes.Clone(buffer[:size]))
		address, _ := control.ReadAddress(packet)
		route, known := p.network.route(p.host, address)
		if !known {
			continue
		}
		if fault, _ := p.network.faultOn(route); !fault.Block && !fault.Reject && !happens(fault.Loss) {
			time.AfterFunc(fault.delay(), func() { _, _ = p.packets.WriteToUDPAddrPort(packet.Bytes(), netip.MustParseAddrPort(address)) })
		}
	}
}

func (p *Proxy) acceptStreams() {
	for {
		conn, err := p.streams.Accept()
		if err != nil {
			return
		}
		p.network.tasks.Go(func() { p.forwardStream(conn) })
	}
}

// stream is a connection under way.
type stream struct {
	*Network
	route Route
	ctx   context.Context
	cut   context.CancelFunc
}

func (p *Proxy) forwardStream(caller net.Conn) {
	s := stream{Network: p.network}
	s.ctx, s.cut = context.WithCancel(p.ctx)
	defer s.cut()
	context.AfterFunc(s.ctx, func() { _ = caller.Close() })
	address, err := control.ReadAddress(caller)
	if err != nil {
		return
	}
	route, known := p.network.route(p.host, address)
	s.route = route
	callee, answer := s.connect(address, known)
	if _, _ = caller.Write([]byte{answer}); callee == nil {
		return
	}
	context.AfterFunc(s.ctx, func() { _ = callee.Close() })
	s.tasks.Go(func() {
		s.await(s.ctx, route, func(f Fault) bool { return f.Reject })
		s.cut()
	})
	var directions sync.WaitGroup
	directions.Go(func() { s.carry(caller, callee, false) })
	directions.Go(func() { s.carry(callee, caller, true) })
	directions.Wait()
}

func (s stream) connect(address string, known bool) (net.Conn, byte) {
	if !known {
		return nil, control.Unreachable
	}
	if fault, open := s.await(s.ctx, s.route, func(f Fault) bool { return f.Reject || !f.Block }); !open || fault.Reject {
		return nil, control.Unreachable
	}
	callee, err := new(net.Dialer).DialContext(s.ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, control.Refused
	case err != nil:
		return nil, control.Unreachable
	}
	return callee, control.Connected
}

// chunk is bytes on their way, or with none the end of a direction.
type chunk struct {
	data []byte
	due  time.Time
}

// carry moves one direction's bytes, and then its end, in order.
func (s stream) carry(from, to net.Conn, replies bool) {
	inFlight := make(chan chunk, chunksInFlight)
	s.tasks.Go(func() { s.read(from, inFlight) })
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		fault, open := s.await(s.ctx, s.route, func(f Fault) bool { return !f.Block && (!replies || !f.BlockReplies) })
		switch {
		case !open || replies && happens(fault.CutReplies):
			s.cut()
		case len(c.data) == 0:
			_ = to.(*net.TCPConn).CloseWrite()
		default:
			if _, err := to.Write(c.data); err != nil {
				s.cut()
			}
		}
	}
}

func (s stream) read(from net.Conn, inFlight chan<- chunk) {
	defer close(inFlight)
	buffer := make([]byte, chunkBytes)
	for size := 1; size > 0; {
		size, _ = from.Read(buffer)
		fault, _ := s.faultOn(s.route)
		due := time.Now().Add(fault.delay())
		if happens(fault.Loss) {
			due = due.Add(retransmission)
		}
		inFlight <- chunk{bytes.Clone(buffer[:size]), due}
	}
}
