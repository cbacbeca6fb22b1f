package master

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
)

func TestOnlyHostsWithTheSecretAreServed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := Serve(listener, slog.New(slog.NewTextHandler(t.Output(), nil)))
	defer s.Close()
	served := func() bool {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = conn.Write([]byte{0, 0xCE, 0xF7, 0x85, 0x3C, 13, 1, 2, 3, 4}) // PyTorch's greeting and a ping
		_, err = io.ReadFull(conn, make([]byte, 4))
		return err == nil
	}
	if _, err := dial(t.Context(), listener.Addr().String(), strings.Repeat("A", len(s.Secret))); err == nil || served() {
		t.Fatal("a stranger was served")
	}
	link, err := dial(t.Context(), listener.Addr().String(), s.Secret)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	if !served() {
		t.Error("a member's process was refused")
	}
}
