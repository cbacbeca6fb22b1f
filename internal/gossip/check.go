package gossip

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"syscall"

	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// A check shares the TCP port of gossip. It is checkTag and a nonce, and the answer is their
// signature by the key whose public half is the member's name.
const (
	checkTag   = 0xdf // no stream of memberlist starts with it
	nonceBytes = 32
)

// ErrRefused is the failure of a check that something other than the member answered: a closed
// port, a firewall, or another process.
var ErrRefused = errors.New("refused")

// These are ErrRefused, where the port was not simply closed.
var (
	ErrHungUp       = fmt.Errorf("%w to answer", ErrRefused)
	ErrOtherProcess = fmt.Errorf("%w, as that of another process", ErrRefused)
)

func nameOf(key ed25519.PrivateKey) string {
	return base64.RawURLEncoding.EncodeToString(key.Public().(ed25519.PublicKey))
}

// Check returns nil if the named member is running at address. Unlike gossip, that is proof: a frozen
// process cannot answer, and no other has the key.
func (*Pool) Check(ctx context.Context, address, name string) error {
	public, err := base64.RawURLEncoding.DecodeString(name)
	if err != nil || len(public) != ed25519.PublicKeySize {
		return fmt.Errorf("%.80q is not the name of a member", name)
	}
	if _, err := netip.ParseAddrPort(address); err != nil { // a task's word starts no lookup in DNS
		return fmt.Errorf("%.80q is not an IP address with a port", address)
	}
	challenge := make([]byte, 1+nonceBytes)
	challenge[0] = checkTag
	_, _ = rand.Read(challenge[1:]) // never fails
	signature, err := exchange(ctx, address, challenge)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s %w the connection", address, ErrRefused)
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s %w", address, ErrHungUp)
	case err != nil:
		return fmt.Errorf("%s did not answer", address)
	case !ed25519.Verify(public, challenge, signature):
		return fmt.Errorf("the answer from %s is %w", address, ErrOtherProcess)
	}
	return nil
}

func exchange(ctx context.Context, address string, challenge []byte) ([]byte, error) {
	conn, err := faulthook.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(challenge); err != nil {
		return nil, err
	}
	signature := make([]byte, ed25519.SignatureSize)
	_, err = io.ReadFull(conn, signature)
	return signature, err
}

func answerCheck(conn io.ReadWriter, key ed25519.PrivateKey) {
	challenge := make([]byte, 1+nonceBytes)
	if _, err := io.ReadFull(conn, challenge); err == nil {
		_, _ = conn.Write(ed25519.Sign(key, challenge)) // the checker reports a failure
	}
}
