package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"syscall"
	"testing"
)

func TestAKilledLauncherLeavesNoOrphans(t *testing.T) {
	j := newUser(t).launchedJob("--size=1")
	deaf := `sh -c 'trap "" TERM HUP; echo "up pid=$$"; exec sleep 600'`
	launcher := j.launch("a", fmt.Sprintf("%s & (setsid %[1]s &); %[1]s", deaf))
	pids := []int{launcher.up(1)["pid"], launcher.up(2)["pid"], launcher.up(3)["pid"]}
	launcher.signal(os.Kill)
	for _, pid := range pids {
		until(t, fmt.Sprint("the end of process ", pid), func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

func TestADaemonEndsWithItsGeneration(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--stop-grace=1h")
	launcher := j.launch("a", `(setsid sh -c 'echo "up pid=$$"; exec sleep 600' &); until [ -e "$DIR/release" ]; do sleep 0.05; done`)
	pid := launcher.up(1)["pid"]
	j.succeeds(launcher)
	equal(t, syscall.Kill(pid, 0), error(syscall.ESRCH))
}

// https://github.com/pytorch/pytorch/issues/173909
func TestALauncherGossipsOnLoopbackByDefault(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	j.launch("a", "true")
	port := netip.MustParseAddrPort(j.task("a").GossipAddress).Port()
	for _, protocol := range []string{"tcp", "udp"} {
		sockets, err := os.ReadFile("/proc/net/" + protocol)
		if err != nil {
			t.Fatal(err)
		}
		contains(t, string(sockets), fmt.Sprintf(" 0100007F:%04X 00000000:0000", port))
	}
}
