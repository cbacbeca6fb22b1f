//go:build unix

package e2e

import (
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func TestWaysForAWaitToEnd(t *testing.T) {
	u := newTimedUser(t)
	name := u.create("int8")
	u.insert(name, 0, "a").ok()
	waiting := func() *command {
		take := u.barrier("take", name, "-n2")
		u.await(name, "waiting", "1")
		return take
	}
	u.barrier("take", name, "-n2", "--timeout", briefly).fails(3, "DEADLINE_EXCEEDED")
	waiting().signal(os.Interrupt).fails(130, "CANCELLED")
	waiting().signal(syscall.SIGTERM).fails(143, "CANCELLED")
	waiting().signal(syscall.SIGQUIT).fails(131, "CANCELLED")
	if !signal.Ignored(syscall.SIGHUP) { // the command would inherit that
		waiting().signal(syscall.SIGHUP).fails(129, "CANCELLED")
	}
	equal(t, u.field(name, "waiting")+" "+u.field(name, "ready"), "0 1")

	take := waiting()
	u.barrier("delete", name).ok()
	take.fails(5, "ABORTED")

	name = u.create("int8")
	take = waiting()
	u.barrier("close", name).ok()
	take.fails(4, "OUT_OF_RANGE")
	u.insert(name, 0, "a").fails(4, "CANCELLED", "line 1: ")
}

func TestAnInterruptedTakePrintsItsTupleOrLeavesIt(t *testing.T) {
	u := newUser(t)
	name := u.create("int8")
	take := u.barrier("take", name)
	u.await(name, "waiting", "1")
	take.signal(syscall.SIGSTOP)
	u.insert(name, 0, "a").ok()
	if take.signal(syscall.SIGTERM).signal(syscall.SIGCONT).exitCode() != 0 { // the signal was quicker than its sign of life
		take.fails(143, "CANCELLED")
		take = u.barrier("take", name)
	}
	equal(t, take.column("key"), "a")
	equal(t, u.field(name, "ready"), "0")
}

func TestFollowAndFlexibleTakes(t *testing.T) {
	u := newTimedUser(t)
	name := u.create("int8", "int8")
	u.insert(name, 0, "a", "b", "c", "d", "e", "f").ok()
	equal(t, u.barrier("take", name, "-n9", "--max-wait=0").ok(), "")
	u.insert(name, 1, "a", "b", "c").ok()
	equal(t, u.barrier("take", name, "-n3", "--max-bytes=1").column("key"), "a")
	u.barrier("take", name, "-n3", "--follow", "--timeout", briefly).fails(3, "DEADLINE_EXCEEDED")

	follow := u.barrier("take", name, "-n2", "--follow")
	follow.stdout.await(t, `"c"`)
	u.barrier("close", name).ok()
	u.insert(name, 1, "d", "e", "f").ok()
	equal(t, follow.column("key"), "b c d e f")
}

func TestLeases(t *testing.T) {
	u := newUser(t)
	name := u.create("int8", "--max-deliveries=2")
	u.insert(name, 0, "a", "b", "c").ok()
	take := u.barrier("take", name, "-n3", "--lease=1h")
	equal(t, take.column("position")+", "+take.column("deliveries"), "0 1 2, 1 1 1")
	lease := strings.Fields(take.column("lease"))[0]
	u.barrier("extend", name, lease, "2h").ok()
	u.barrier("ack", name, lease, "0").ok()
	u.barrier("ack", name, lease, "0").fails(5, "FAILED_PRECONDITION")
	u.barrier("release", name, lease, "1").ok()
	u.barrier("ack", name, lease).ok()
	equal(t, u.field(name, "acknowledged"), "2")

	take = u.barrier("take", name, "--lease=50ms")
	equal(t, take.column("key")+" "+take.column("deliveries"), "b 2")
	u.await(name, "set_aside", "1")
	u.barrier("ack", name, take.column("lease")).fails(5, "FAILED_PRECONDITION")
	contains(t, u.run("barrier", "show", name).ok(), "SET-ASIDE KEY")
	equal(t, u.barrier("show", name, "--set-aside").column("key"), "b")
	equal(t, u.barrier("take", name, "-n5", "--set-aside").column("values"), "[1]")
	equal(t, u.field(name, "set_aside"), "0")
}

// onTerminal starts a command whose standard error is a terminal.
func (u user) onTerminal(args ...string) *command {
	u.t.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		u.t.Fatal(err)
	}
	defer terminal.Close()
	u.t.Cleanup(func() { _ = screen.Close() })
	c := u.with("TERM=xterm").prepare(args...)
	c.Stderr = terminal
	go func() { _, _ = io.Copy(&c.stderr, screen) }()
	return c.start()
}

func TestLiveLines(t *testing.T) {
	u := newUser(t)
	name := u.create("int8")
	take := u.onTerminal("barrier", "take", name, "-n2")
	take.stderr.await(t, "Waiting for 2 tuples: 0 ready")
	u.insert(name, 0, "a").ok()
	take.stderr.await(t, "Waiting for 2 tuples: 1 ready")

	piped, pipe := u.pipe()
	insert := piped.onTerminal("barrier", "insert", name, "--component=0")
	_, _ = io.WriteString(pipe, `{"key":"b","value":2}`+"\n")
	insert.stderr.await(t, "Read 1 line, inserted 0 values")
	_ = pipe.Close()
	equal(t, insert.ok(), "Inserted 1 value.\n")
	equal(t, take.ok(), "INDEX  KEY  VALUES\n0      a    1\n1      b    2\n")
	until(t, "the live line to be erased", func() bool { return strings.HasSuffix(take.stderr.String(), "\r\x1b[K") })
}

func TestLossOfQuorum(t *testing.T) {
	t.Parallel()
	cluster := scratch.ForTest(t, 3)
	u := user{t: t}.at(cluster.Endpoints()...)
	name := u.create("int8")
	take := u.barrier("take", name)
	u.await(name, "waiting", "1")
	cluster.Nodes[0].Kill()
	cluster.Nodes[1].Kill()
	until(t, "no leader", func() bool { return u.json("status").column("leader") == "" })
	contains(t, u.run("status").ok(), "unreachable", "no leader")
	u.barrier("close", name, "--timeout=4s").fails(6, "UNAVAILABLE", "no quorum", "no effect")
	equal(t, take.signal(os.Interrupt).fails(7, "UNAVAILABLE", "may have taken effect")["reason"], any("OUTCOME_UNKNOWN"))
}
