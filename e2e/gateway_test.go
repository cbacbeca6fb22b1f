//go:build unix

package e2e

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
)

// sayingItsPort is a script for which the test speaks to the gateway.
const sayingItsPort = `echo "up port=$MASTER_PORT"; while [ ! -e "$DIR/release" ]; do sleep 0.1; done`

// storeClient speaks as much of the TCPStore protocol as these tests need.
type storeClient struct {
	net.Conn
	t *testing.T
}

func dialStore(t *testing.T, address string) storeClient {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write(binary.NativeEndian.AppendUint32([]byte{0}, 0x3C85F7CE)) // a failure shows in the reply
	return storeClient{conn, t}
}

// store dials the gateway of a script's nth start.
func (c *command) store(nth int) storeClient {
	c.t.Helper()
	return dialStore(c.t, fmt.Sprint("127.0.0.1:", c.up(nth)["port"]))
}

func withKey(request []byte, key string) []byte {
	return append(binary.NativeEndian.AppendUint64(request, uint64(len(key))), key...)
}

func (s storeClient) count() uint64 {
	s.t.Helper()
	_, _ = s.Write(binary.NativeEndian.AppendUint64(withKey([]byte{4}, "/n"), 1))
	var sum [8]byte
	if _, err := io.ReadFull(s, sum[:]); err != nil {
		s.t.Fatal(err)
	}
	return binary.NativeEndian.Uint64(sum[:])
}

func TestAGatewayKeepsNothingItself(t *testing.T) {
	u := newUser(t)
	job := fmt.Sprint(t.Name(), shared.barriers.Add(1))
	for i, signal := range []os.Signal{nil, os.Kill, syscall.SIGTERM} {
		gateway := u.json("gateway", "--job", job, "--tcpstore=127.0.0.1:0", "--xla=127.0.0.1:0", "--size=2")
		gateway.stdout.await(t, "}\n")
		if equal(t, dialStore(t, fmt.Sprint(parseRows(t, gateway.stdout.String())[0]["tcpstore"])).count(), uint64(i+1)); signal == nil {
			continue // its client keeps the run going
		}
		equal(t, gateway.signal(signal).exitCode() == 0, signal == syscall.SIGTERM)
	}
}

func TestGatewaysRefuseBadFlags(t *testing.T) {
	u, _ := loneUser(t)
	for line, cause := range map[string]string{
		"gateway --tcpstore=127.0.0.1:0":                              "--job is required",
		"gateway --job=j":                                             "nothing to serve",
		"gateway --job=j --xla=127.0.0.1:0":                           "needs --size",
		"gateway --job=j --tcpstore=29400":                            "not HOST:PORT",
		"gateway --job=j --tcpstore=:0":                               "--insecure",
		"gateway --job=j --xla=0.0.0.0:0 --size=1":                    "--insecure",
		"run --job=j --size=1 --heartbeat-timeout=1ms true":           "at least 1s",
		"run --job=j --size=1 --progress-file=f true":                 "without --hang-timeout",
		"run --job=j --size=1 --no-gateway --hang-timeout=1m -- true": "needs --progress-file",
	} {
		u.json(strings.Fields(line)...).fails(2, "INVALID_ARGUMENT", cause)
	}
}

func TestRunPointsTheFrameworksAtItsGateways(t *testing.T) {
	u := newUser(t).with("SLURM_PROCID=0", "SLURM_NTASKS=1", "https_proxy=http://127.0.0.1:1", "no_grpc_proxy=", "no_proxy=example.com")
	env := variables(u.launchedJob("--prefix", "--procs-per-task=2").launch("a", "env", "--advertise=127.0.0.2").ok(), 1)
	for name, want := range map[string]string{
		"MASTER_ADDR": "127.0.0.2", "TORCHELASTIC_USE_AGENT_STORE": "True", "DFNODE_ROOT_HOST": "127.0.0.2",
		"GLOO_ENABLE_STORE_V2_API": "1", "JAX_COORDINATOR_BIND_ADDRESS": "127.0.0.1:0", "JAX_LOCAL_DEVICE_IDS": "1", "no_grpc_proxy": "example.com,127.0.0.1",
		"SLURM_PROCID": "1", "SLURM_LOCALID": "1", "SLURM_NTASKS": "2",
	} {
		equal(t, name+"="+env[name], name+"="+want)
	}
	contains(t, env["JAX_COORDINATOR_ADDRESS"], "127.0.0.1:")
}

func TestAProgressFileThatStandsStillFailsTheJob(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--hang-timeout=3s")
	file := filepath.Join(j.dir, "progress")
	task := j.launch("a", `for i in $(seq 40); do echo >>"$DFNODE_PROGRESS_FILE"; sleep 0.1; done; echo stalling; sleep 1000`, "--progress-file", file)
	contains(t, task.exits(124).stdout.String(), "stalling")
	contains(t, task.stderr.String(), file+" has not changed")
}

func TestARecoverableJobGoesOnWithoutFailedAndKilledTasks(t *testing.T) {
	j := newUser(t).launchedJob("--size=3", "--recoverable")
	survivor := j.launch("survivor", `[ "$RANK" = 0 ] && exit 3; `+untilReleased, "--rank=0", "--procs-per-task=2")
	failing, killed := j.launch("failing", "exit 7"), j.launch("killed", untilReleased)
	failing.exits(7)
	killed.up(1)
	killed.signal(os.Kill)
	until(t, "the eviction", func() bool { return j.evictions() != "" })
	j.succeeds(survivor)
	equal(t, len(j.events("formed")), 1)
	equal(t, len(j.events("succeeded")), 1)
}

func TestARecoverableJobStartsWithoutItsRankZero(t *testing.T) {
	j := newUser(t).launchedJob("--size=3", "--recoverable", "--liveness-timeout=10m")
	const script = `echo "$DFNODE_ROOT_HOST:$DFNODE_ROOT_PORT"`
	b, c := j.launch("b", script, "--rank=1"), j.launch("c", script, "--rank=2")
	if _, err := j.Join(t.Context(), client.TaskSpec{Name: "a", Rank: new(0)}, client.JobSpec{}); err != nil {
		t.Fatal(err)
	}
	until(t, "the job to form", func() bool { return len(j.events("formed")) > 0 })
	if err := j.Evict(t.Context(), "a", ""); err != nil {
		t.Fatal(err)
	}
	contains(t, b.ok(), "127.0.0.1:")
	equal(t, c.ok(), b.ok())
}

func TestARecoverableJobFailsWithItsLastTask(t *testing.T) {
	j := newUser(t).launchedJob("--size=2", "--recoverable")
	first, last := j.launch("first", "exit 7"), j.launch("last", untilReleased+"exit 8")
	first.exits(7)
	j.touch("release")
	last.exits(8)
	equal(t, len(j.events("failed")), 1)
}
