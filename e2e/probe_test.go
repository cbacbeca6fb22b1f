//go:build unix

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func TestANodeTakesProbesAndSIGHUPCalmly(t *testing.T) {
	t.Parallel()
	node := scratch.SecureForTest(t, 1).Nodes[0]
	address := netip.MustParseAddrPort(node.Address)
	for offset := range uint16(4) {
		conn := must(net.Dial("tcp", netip.AddrPortFrom(address.Addr(), address.Port()+offset).String()))
		must(0, conn.(*net.TCPConn).CloseWrite())
		_, _ = conn.Read(make([]byte, 1)) // until the node has hung up too
		must(0, conn.Close())
	}
	must(0, syscall.Kill(node.PID(), syscall.SIGHUP))
	until(t, "the signal to be logged", func() bool { return strings.Contains(node.LogTail(5), "signal=hangup") })
	must(0, node.WaitReady(t.Context()))
	if log := node.LogTail(100); strings.Contains(log, "WARN") {
		t.Errorf("the node warns:\n%s", log)
	}
}

func TestSaveKeepsSoManyBackups(t *testing.T) {
	t.Parallel()
	o, dir := newOperator(t, 1), t.TempDir()
	path := filepath.Join(dir, "backup")
	for i := range 4 {
		o.run("barrier", "create", fmt.Sprint(i), "--component=int32").ok()
		o.run("snapshot", "save", path, "--keep=3").ok()
	}
	equal(t, len(must(os.ReadDir(dir))), 3)
	for suffix, objects := range map[string]string{"": "4", ".1": "3", ".2": "2"} {
		contains(t, o.run("snapshot", "inspect", path+suffix).ok(), objects+" barriers")
	}
}
