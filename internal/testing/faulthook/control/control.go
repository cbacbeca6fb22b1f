// Package control is what the harness and the hooks say to each other: a file of settings for each
// process, and the first bytes of what goes to a proxy.
package control

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

// Variable holds the path of a process's settings.
const Variable = "FAULTHOOK_SETTINGS"

// Settings direct one process.
type Settings struct {
	// These are read once, at its start.
	StreamProxy, PacketProxy string
	DataDir                  string
	Bug                      string

	// These are read at each use.
	ClockAhead         time.Duration
	DiskDelay          time.Duration
	DiskHung, DiskFull bool
}

// Read returns the settings in a file.
func Read(path string) (s Settings, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(data, &s)
}

// Write replaces the settings in a file, in one step.
func (s Settings) Write(path string) error {
	data, _ := json.Marshal(s)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// A proxy answers the address that opens a stream with one of these bytes.
const (
	Connected byte = iota
	Refused        // nothing listens there
	Unreachable
)

// Addressed puts a destination before a packet, or alone to open a stream.
func Addressed(address string, packet []byte) []byte {
	return slices.Concat([]byte{byte(len(address))}, []byte(address), packet)
}

// ReadAddress reads what Addressed put first.
func ReadAddress(r io.Reader) (string, error) {
	var length [1]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return "", err
	}
	address := make([]byte, length[0])
	_, err := io.ReadFull(r, address)
	return string(address), err
}

// Dial connects to an address through a proxy, and fails as a direct dial would.
func Dial(ctx context.Context, proxy, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var answer [1]byte
	if _, err = conn.Write(Addressed(address, nil)); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch {
	case !keep():
		err = ctx.Err()
	case err != nil:
	case answer[0] == Connected:
		return conn, nil
	case answer[0] == Refused:
		err = syscall.ECONNREFUSED
	default:
		err = syscall.EHOSTUNREACH
	}
	_ = conn.Close()
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
}
