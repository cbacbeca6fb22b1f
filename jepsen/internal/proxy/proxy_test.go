package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/faulthook/control"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

const (
	// A wait for what must come is long, and one for what must not is short.
	long  = 30 * time.Second
	short = 50 * time.Millisecond
)

// pair is the hosts a and b. Each call of a's goes to b's address.
type pair struct {
	*testing.T
	*Network
	a       *Proxy
	address string
}

func newPair(t *testing.T) pair {
	t.Parallel()
	p := pair{T: t, Network: New(), address: "127.0.0.1:" + strconv.Itoa(testport.Block(t, 1))}
	t.Cleanup(p.Close)
	p.Serve("b", "test", p.address)
	p.a = must(p.Attach("a"))
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fromA(r Route) bool { return r == Route{From: "a", To: "b", Service: "test"} }

func (p pair) connect() (caller, callee net.Conn) {
	listener := must(net.Listen("tcp", p.address))
	defer listener.Close()
	caller, callee = must(p.a.Dial(p.Context(), p.address)), must(listener.Accept())
	p.Cleanup(func() { _, _ = caller.Close(), callee.Close() })
	return caller, callee
}

func (p pair) expect(conn net.Conn, want string) {
	p.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(long))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		p.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (p pair) expectFailure(conn net.Conn, wait time.Duration, want error) {
	p.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		p.Fatalf("read %d bytes, %v; want %v", n, err, want)
	}
}

func TestBlockedBytesArriveAfterwards(t *testing.T) {
	p := newPair(t)
	caller, callee := p.connect()
	undo := p.Inject(Fault{Block: true}, fromA)
	must(io.WriteString(caller, "late"))
	_ = caller.Close()
	p.expectFailure(callee, short, os.ErrDeadlineExceeded)
	ctx, cancel := context.WithTimeout(t.Context(), short)
	defer cancel()
	if _, err := p.a.Dial(ctx, p.address); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a blocked dial gave %v", err)
	}
	undo()
	p.expect(callee, "late")
	p.expectFailure(callee, long, io.EOF)
}

func TestFaultsHaveADirection(t *testing.T) {
	p := newPair(t)
	p.Inject(Fault{Reject: true}, func(r Route) bool { return r.From == "b" })
	caller, callee := p.connect()
	undo := p.Inject(Fault{BlockReplies: true}, fromA)
	must(io.WriteString(caller, "call"))
	p.expect(callee, "call")
	must(io.WriteString(callee, "reply"))
	p.expectFailure(caller, short, os.ErrDeadlineExceeded)
	undo()
	p.expect(caller, "reply")
}

func TestCutComesBetweenCallAndReply(t *testing.T) {
	p := newPair(t)
	caller, callee := p.connect()
	p.Inject(Fault{CutReplies: 1}, fromA)
	must(io.WriteString(caller, "call"))
	p.expect(callee, "call")
	must(io.WriteString(callee, "reply"))
	p.expectFailure(caller, long, io.EOF)
}

func TestDelayKeepsOrder(t *testing.T) {
	p := newPair(t)
	caller, callee := p.connect()
	p.Inject(Fault{Delay: 2 * short, Loss: 0.5}, fromA)
	start := time.Now()
	for i := range 10 {
		must(io.WriteString(caller, strconv.Itoa(i)))
	}
	p.expect(callee, "0123456789")
	if took := time.Since(start); took < short {
		t.Errorf("the bytes took only %v", took)
	}
}

func TestDialFailsAsADirectOneWould(t *testing.T) {
	p := newPair(t)
	if _, err := p.a.Dial(t.Context(), p.address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port gave %v", err)
	}
	stranger := must(net.Listen("tcp", "127.0.0.1:0"))
	defer stranger.Close()
	if _, err := p.a.Dial(t.Context(), stranger.Addr().String()); !errors.Is(err, syscall.EHOSTUNREACH) {
		t.Errorf("an address of no host gave %v", err)
	}
	caller, _ := p.connect()
	p.Inject(Fault{Reject: true}, fromA)
	p.expectFailure(caller, long, io.EOF)
	if _, err := p.a.Dial(t.Context(), p.address); !errors.Is(err, syscall.EHOSTUNREACH) {
		t.Errorf("a rejected dial gave %v", err)
	}
}

func TestPackets(t *testing.T) {
	for _, fault := range []Fault{{Block: true}, {Reject: true}, {Loss: 1}} {
		t.Run(fmt.Sprintf("%+v", fault), func(t *testing.T) {
			p := newPair(t)
			receiver, sender := must(net.ListenPacket("udp", p.address)).(net.Conn), must(net.Dial("udp", p.a.Settings().PacketProxy))
			defer receiver.Close()
			defer sender.Close()
			must(sender.Write(control.Addressed(p.address, []byte("ping"))))
			p.expect(receiver, "ping")
			p.Inject(fault, fromA)
			must(sender.Write(control.Addressed(p.address, []byte("lost"))))
			p.expectFailure(receiver, short, os.ErrDeadlineExceeded)
		})
	}
}
