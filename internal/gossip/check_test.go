package gossip

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func start(t *testing.T, cfg Config) *Pool {
	t.Helper()
	pool, err := Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func TestOnlyTheMemberPassesItsCheck(t *testing.T) {
	cfg := config(t, RoleTask, "")
	member := start(t, cfg)
	check := func() error { return member.Check(t.Context(), cfg.Advertise, member.Name()) }
	if err := check(); err != nil {
		t.Fatalf("the member failed: %v", err)
	}
	_ = member.Close()
	if err := check(); !errors.Is(err, ErrRefused) {
		t.Fatalf("a closed port gave %v", err)
	}
	successor := start(t, cfg)
	defer successor.Close()
	if err := check(); !errors.Is(err, ErrRefused) {
		t.Fatalf("another member on the same port gave %v", err)
	}
}

// The kernel accepts connections for a frozen process, just as for a listener that nobody serves.
func TestAnOpenPortAloneFailsTheCheck(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, key, _ := ed25519.GenerateKey(nil)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := new(Pool).Check(ctx, listener.Addr().String(), nameOf(key)); err == nil || errors.Is(err, ErrRefused) {
		t.Fatalf("got %v, want silence", err)
	}
}

func TestPortZeroAdvertisesThePortItGot(t *testing.T) {
	cfg := config(t, RoleTask, "")
	cfg.Listen, cfg.Advertise = "127.0.0.1:0", "127.0.0.1:0"
	member := start(t, cfg)
	defer member.Close()
	if err := member.Check(t.Context(), member.Address(), member.Name()); err != nil {
		t.Fatal(err)
	}
}

func FuzzAnswerCheck(f *testing.F) {
	f.Add([]byte{checkTag})
	f.Add(bytes.Repeat([]byte{checkTag}, 1+nonceBytes))
	public, key, _ := ed25519.GenerateKey(nil)
	f.Fuzz(func(t *testing.T, input []byte) {
		var answer bytes.Buffer
		answerCheck(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(input), &answer}, key)
		if whole := len(input) > nonceBytes; whole != (answer.Len() > 0) || whole && !ed25519.Verify(public, input[:1+nonceBytes], answer.Bytes()) {
			t.Fatalf("%x was answered with %x", input, answer.Bytes())
		}
	})
}
