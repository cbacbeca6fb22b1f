package e2e

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
)

// waitingForAKey is a script that waits at MASTER_ADDR, in the protocol of a little-endian host.
const waitingForAKey = `bash -c 'exec 3<>/dev/tcp/$MASTER_ADDR/$MASTER_PORT
	printf "\x00\xce\xf7\x85\x3c\x06\x01\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0/never\x1b" >&3; exec sleep 600' &
`

// https://github.com/pytorch/pytorch/issues/135712
func TestAHangIsPutDownToTheRanksThatDidNotArrive(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--max-restarts=1", "--hang-timeout=1s")
	a := j.launch("a", `if [ $TORCHELASTIC_RESTART_COUNT = 0 ]; then until [ -e "$DIR/hang" ]; do sleep 0.05; done; `+waitingForAKey+"fi; "+sayingItsPort, "--rank=0")
	b := j.launch("b", sayingItsPort, "--rank=1", "--procs-per-task=2")
	equal(t, b.store(1).count(), 1)
	j.touch("hang")
	equal(t, a.store(2).count(), 1)
	j.succeeds(a, b)
	failed := j.events("task_failed")[0]
	contains(t, failed.Message, `rank 1 (task "b"`, "exit status 124", "ranks 1, 2 did not arrive: rank 0 has waited", `key "/never\x1b"`)
	contains(t, b.stderr.String(), "ranks 1, 2 did not arrive")
}

// https://github.com/marin-community/marin/pull/8538
func TestJobShowSaysWhatEachProcessWaitsFor(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	a := j.launch("a", untilReleased, "--rank=0", "--host=one")
	b := j.launch("b", "if [ $RANK = 2 ]; then "+waitingForAKey+"fi; "+untilReleased, "--rank=1", "--host=two", "--procs-per-task=2")
	var shown string
	until(t, "the wait to show", func() bool {
		shown = strings.Join(strings.Fields(j.u.run("job", "show", j.Name()).ok()), " ")
		return strings.Contains(shown, `2 b two reached key "/never\x1b" (`)
	})
	contains(t, shown, "0 a one not reached - 1 b two not reached -")
	contains(t, j.u.json("job", "show", j.Name()).ok(),
		`"reached_gateway":true,"waiting_for":[{"kind":"key","name":"/never\u001b"`, `{"rank":1,"reached_gateway":false,"task":"b","host":"two"}`)
	j.succeeds(a, b)
}

func TestEveryProcessHasRankZerosAddress(t *testing.T) {
	u := newUser(t)
	for advertised, want := range map[string]string{"127.0.0.2": "127.0.0.2", "lo": "127.0.0.1", "localhost": "localhost"} {
		j := u.launchedJob("--size=2", "--procs-per-task=2")
		const script = `echo "$MASTER_ADDR $MASTER_PORT"; awk '$4 == "0A" { print $2 }' /proc/net/tcp | grep -c "7F:$(printf %04X $MASTER_PORT)" >&2`
		a, b := j.launch("a", script, "--rank=0", "--advertise", advertised), j.launch("b", script, "--advertise=127.0.0.3")
		address, _, _ := strings.Cut(a.ok(), "\n")
		equal(t, a.ok()+b.ok(), strings.Repeat(address+"\n", 4))
		equal(t, strings.Fields(address)[0], want)
	}
}

func TestAFinishedRankZeroServesItsStoreToTheEnd(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	root, slow := j.launch("a", "true", "--rank=0"), j.launch("b", sayingItsPort)
	until(t, "a to finish", func() bool { return j.task("a").State == "finished" })
	store := slow.store(1)
	equal(t, store.count(), 1)
	root.signal(syscall.SIGTERM)
	equal(t, store.count(), 2)
	j.succeeds(root, slow)
}

func TestTasksThatDisagreeAboutTheGatewayFailAtOnce(t *testing.T) {
	j := newUser(t).launchedJob("--size=2")
	root, other := j.launch("a", untilReleased, "--rank=0", "--no-gateway"), j.launch("b", untilReleased)
	contains(t, root.exits(1).stderr.String()+other.exits(1).stdout.String(), "--no-gateway or none")
}

func TestAPortOrAddressThatCannotWorkIsRefusedBeforeJoining(t *testing.T) {
	u, _ := loneUser(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	u.json("run", "--job=j", "--size=1", fmt.Sprint("--master-port=", taken.Addr().(*net.TCPAddr).Port), "true").fails(2, "INVALID_ARGUMENT", "already in use")
	u.json("run", "--job=j", "--size=1", "--advertise=gpu..1", "true").fails(2, "INVALID_ARGUMENT", "no such host")
}
