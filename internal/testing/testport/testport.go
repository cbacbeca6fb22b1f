// Package testport hands out blocks of consecutive free loopback ports.
//
// The ports lie below the ephemeral range, so no outgoing connection takes one
// while a test restarts its server, and file locks keep concurrent test
// binaries apart.
package testport

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gofrs/flock"

	"github.com/dfnode/dfnode/internal/localcluster/freeport"
)

const (
	firstPort = 12000
	slotPorts = 16 // one lock file guards this many ports
	slots     = 1024
)

// Block returns the first of n consecutive ports, free for TCP and UDP and
// reserved until the test ends.
func Block(t testing.TB, n int) int {
	t.Helper()
	first, release, err := Reserve(n)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return first
}

// Reserve is Block outside a test. The caller must keep release, and call it
// when done with the ports.
func Reserve(n int) (first int, release func(), err error) {
	need := (n + slotPorts - 1) / slotPorts
	if n < 1 || need > slots {
		return 0, nil, fmt.Errorf("cannot reserve %d ports", n)
	}
	dir := filepath.Join(os.TempDir(), "dfnode-ports-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, nil, err
	}
	starts, offset := slots-need+1, rand.IntN(slots)
	for i := range starts {
		slot := (offset + i) % starts
		if release, err = reserveSlots(dir, slot, need); err == nil {
			return firstPort + slot*slotPorts, release, nil
		}
	}
	return 0, nil, fmt.Errorf("no block of %d free ports: %w", n, err)
}

func reserveSlots(dir string, first, n int) (func(), error) {
	var locks []*flock.Flock
	release := func() {
		for _, lock := range locks {
			_ = lock.Close()
		}
	}
	for slot := first; slot < first+n; slot++ {
		lock := flock.New(filepath.Join(dir, strconv.Itoa(slot)))
		locks = append(locks, lock)
		if err := claim(lock, firstPort+slot*slotPorts); err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

func claim(lock *flock.Flock, first int) error {
	if ok, err := lock.TryLock(); err != nil {
		return err
	} else if !ok {
		return fmt.Errorf("port %d is reserved", first)
	}
	for port := first; port < first+slotPorts; port++ {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		if err := cmp.Or(freeport.Check("tcp", address), freeport.Check("udp", address)); err != nil {
			return err
		}
	}
	return nil
}
