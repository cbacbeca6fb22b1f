//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

// freshName returns a name that nothing on the shared cluster has.
func (u user) freshName() string { return fmt.Sprintf("%s/%d", u.t.Name(), shared.barriers.Add(1)) }

func TestVariables(t *testing.T) {
	u := newUser(t)
	path, count, absent := u.freshName(), u.freshName(), u.freshName()
	watch := u.json("var", "watch", path)
	watch.stdout.await(t, `"exists":false`)
	waiting := u.run("var", "get", path, "--wait")
	version := u.json("var", "set", path, "/ckpt/1", "--if-version=0").column("version")
	equal(t, waiting.ok(), "/ckpt/1\n")
	watch.stdout.await(t, `"value":"/ckpt/1"`)
	equal(t, u.json("var", "set", path, "x", "--if-version=0").fails(1, "FAILED_PRECONDITION", "is at version "+version)["reason"], "CONDITION_FAILED")
	u.run("var", "cas", path, "/ckpt/1", "2").ok()

	u.feeding("\ufeff[254,\r\n 0]\r\n").run("var", "set", count, "--dtype=uint8").ok()
	equal(t, u.run("var", "add", count, "[1,1]").ok(), "[255,1]\n")
	update := `{"if":[{"name":%q,"exists":false}],"writes":[{"name":%q,"set":"3"},{"name":%q,%q:[1,1]}]}`
	u.feeding(fmt.Sprintf(update, absent, path, count, "add")).json("var", "update").fails(1, "FAILED_PRECONDITION", "element 0", "range of uint8")
	u.feeding(fmt.Sprintf(update, absent, path, count, "sub")).json("var", "update").fails(2, "INVALID_ARGUMENT", `"sub"`)
	equal(t, u.json("var", "snapshot", path, count, absent).column("value"), "2 [255 1] <nil>")
	equal(t, u.feeding(fmt.Sprintf(update, absent, path, count, "subtract")).json("var", "update").column("sums"), "[[254 0]]")

	u.run("var", "delete", count).ok()
	u.json("var", "get", count).fails(1, "NOT_FOUND")
	equal(t, u.json("var", "list", path).column("value"), "3")
}

func TestLists(t *testing.T) {
	u := newUser(t)
	name := u.freshName()
	u.json("list", "reserve", name, "--element=int8:2", "--capacity=0").fails(2, "INVALID_ARGUMENT", "capacity of at least 1")
	u.run("list", "reserve", name, "--element=int8:2", "--capacity=3").ok()
	equal(t, u.json("list", "pop", name).fails(4, "INVALID_ARGUMENT")["reason"], "LIST_EMPTY")
	waiting := u.run("list", "pop", name, "--wait")
	until(t, "the pop to wait", func() bool { return u.json("list", "show", name).column("waiting") == "1" })
	u.feeding("[1,2]\n\n[3]\n").json("list", "push", name).fails(2, "INVALID_ARGUMENT", "line 3")
	u.feeding("[1,2]\r\n[3,4]\r\n[5,6]").run("list", "push", name).ok()
	equal(t, waiting.ok(), "[5,6]\n")
	equal(t, u.json("list", "push", name, "[7,8]", "[9,9]").fails(4, "INVALID_ARGUMENT")["reason"], "LIST_FULL")
	equal(t, u.run("list", "read", name).ok(), "[[1,2],[3,4]]\n")
	u.run("list", "delete", name).ok()
	equal(t, u.json("list", "list", name).ok(), "")
}

// lock starts a shell script under a lock. The script finds dfnode in $0.
func (u user) lock(script string, args ...string) *command {
	binary, err := scratch.Binary()
	if err != nil {
		u.t.Fatal(err)
	}
	return u.json(append(append([]string{"lock"}, args...), "--", "sh", "-c", script, binary)...)
}

// untilStopped prints its token, and says if it is asked to stop.
const untilStopped = `trap 'echo stopped; exit 7' TERM; echo "$DFNODE_LOCK_TOKEN."; sleep 600 & wait`

func (c *command) lockToken() string {
	c.stdout.await(c.t, ".\n")
	token, _, _ := strings.Cut(c.stdout.String(), ".")
	return token
}

func TestALockIsHeldAroundACommand(t *testing.T) {
	u := newTimedUser(t)
	a, b := u.freshName(), u.freshName()
	holder := u.lock(untilStopped, a, b, "--write", a, "--holder=first", "--lease=1m")
	holder.lockToken()
	u.json("var", "set", a, "1").fails(1, "FAILED_PRECONDITION", `locked by "first"`)
	u.lock("true", b, "--shared").ok()
	u.lock("true", b, "--no-wait").fails(1, "FAILED_PRECONDITION", `locked for reading by "first"`)
	u.lock("true", a, "--timeout", briefly).fails(3, "DEADLINE_EXCEEDED", `locked by "first"`)

	next := u.at("nowhere").lock(fmt.Sprintf(`"$0" var add %q 5`, a), b, a, "--endpoints", strings.Join(quiet.cluster.Endpoints(), ","))
	until(t, "the next to wait", func() bool { return u.json("locks", a).column("waiter_count") == "1" })
	holder.signal(syscall.SIGTERM).fails(7, "UNKNOWN", "exit status 7")
	equal(t, next.ok(), "5\n")
	equal(t, u.json("locks", a).ok(), "")

	u.lock("true", a, a).fails(2, "INVALID_ARGUMENT", "given twice")
	u.json("lock", a, "true").fails(2, "INVALID_ARGUMENT", "then --")
	u.json("lock", a, "--", "no-such-command").fails(127, "INVALID_ARGUMENT", "no-such-command")
}

func TestALostLockEndsItsCommand(t *testing.T) {
	u := newUser(t)
	name := u.freshName()
	holder := u.lock(untilStopped, name, "--lease=12s")
	token := holder.lockToken()
	u.run("unlock", name, token).ok()
	u.with("DFNODE_LOCK_TOKEN="+token).json("var", "set", name, "1").fails(5, "FAILED_PRECONDITION", "not held")
	equal(t, holder.fails(5, "FAILED_PRECONDITION")["reason"], "LEASE_LOST")
	contains(t, holder.stdout.String(), "stopped")
}

func TestAWaiterPausedPastItsLeaseAsksAgain(t *testing.T) {
	u := newUser(t)
	name := u.freshName()
	holder := u.lock(untilStopped, name, "--lease=1m")
	holder.lockToken()
	waiters := func(want string) {
		until(t, want+" to wait", func() bool { return u.json("locks", name).column("waiter_count") == want })
	}
	paused := u.lock(`echo "$DFNODE_LOCK_TOKEN."`, name, "--lease=2s")
	waiters("1")
	next := u.lock(untilStopped, name, "--lease=1m")
	waiters("2")
	paused.signal(syscall.SIGSTOP)
	holder.signal(os.Kill)
	u.run("unlock", name, holder.lockToken()).ok()
	next.lockToken()
	paused.signal(syscall.SIGCONT)
	waiters("1")
	equal(t, paused.stdout.String(), "")
	next.signal(syscall.SIGTERM).exits(7)
	paused.lockToken()
}
