//go:build unix

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testbuffer"
	"github.com/dfnode/dfnode/internal/testing/testport"
)

// patience bounds every wait. It is far above what any should take.
const patience = 2 * time.Minute

// briefly is the --timeout of a wait that must run out at the cluster. It also has to cover the
// command's connecting, so it goes with newTimedUser.
const briefly = "4s"

// lazyCluster starts when the first test needs it.
type lazyCluster struct {
	once    sync.Once
	cluster *scratch.Cluster
	err     error
}

// shared serves the tests that need only barriers of their own.
var shared struct {
	lazyCluster
	barriers atomic.Int64
}

// quiet is one node, so it has no elections, and no test sends it anything large.
var quiet lazyCluster

func TestMain(m *testing.M) {
	m.Run()
	for _, cluster := range []*scratch.Cluster{shared.cluster, quiet.cluster} {
		if cluster != nil {
			cluster.Close()
		}
	}
}

// user runs commands. Its methods return changed copies.
type user struct {
	t     *testing.T
	env   []string
	stdin io.Reader
	// binary replaces the one built from this tree, and lifetime the patience with each command.
	binary   string
	lifetime time.Duration
}

// newUser returns a user of the shared cluster, and makes the test parallel.
func newUser(t *testing.T) user {
	t.Helper()
	return shared.user(t, 3)
}

// newTimedUser is newUser for a test in which a call must be answered within a time.
func newTimedUser(t *testing.T) user {
	t.Helper()
	return quiet.user(t, 1)
}

func (c *lazyCluster) user(t *testing.T, nodes int) user {
	t.Helper()
	t.Parallel()
	c.once.Do(func() { c.cluster, c.err = scratch.Start(context.Background(), nodes) })
	if c.err != nil {
		t.Fatal(c.err)
	}
	return user{t: t}.at(c.cluster.Endpoints()...)
}

// loneUser returns a user whose endpoint nothing listens on, with room for three nodes from there.
func loneUser(t *testing.T) (u user, address string) {
	t.Helper()
	t.Parallel()
	address = fmt.Sprintf("127.0.0.1:%d", testport.Block(t, 30))
	return user{t: t}.at(address), address
}

func (u user) at(endpoints ...string) user {
	return u.with("DFNODE_ENDPOINTS=" + strings.Join(endpoints, ","))
}

func (u user) with(env ...string) user {
	u.env = slices.Concat(u.env, env)
	return u
}

func (u user) feeding(stdin string) user { return u.piping(strings.NewReader(stdin)) }

func (u user) piping(stdin io.Reader) user {
	u.stdin = stdin
	return u
}

// pipe returns a user whose standard input stays open until the test closes it.
func (u user) pipe() (user, *os.File) {
	u.t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return u.piping(reader), writer
}

// buffer can be read while a process writes to it.
type buffer struct{ testbuffer.Buffer }

func (b *buffer) await(t *testing.T, phrase string) {
	t.Helper()
	until(t, fmt.Sprintf("the output %q", phrase), func() bool { return strings.Contains(b.String(), phrase) })
}

// command is one process.
type command struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr buffer
}

func (u user) prepare(args ...string) *command {
	u.t.Helper()
	binary, err := scratch.Binary()
	if err != nil {
		u.t.Fatal(err)
	}
	return u.program(cmp.Or(u.binary, binary), args...)
}

func (u user) program(path string, args ...string) *command {
	ctx, cancel := context.WithTimeout(u.t.Context(), cmp.Or(u.lifetime, patience))
	c := &command{Cmd: exec.CommandContext(ctx, path, args...), t: u.t}
	c.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DFNODE_") }), u.env...)
	c.Stdin, c.Stdout, c.Stderr, c.WaitDelay = u.stdin, &c.stdout, &c.stderr, 10*time.Second
	u.t.Cleanup(func() {
		cancel()
		_ = c.Wait()
	})
	return c
}

func (c *command) start() *command {
	c.t.Helper()
	if err := c.Start(); err != nil {
		c.t.Fatal(err)
	}
	return c
}

// run starts a command with output for people, and json one with --json.
func (u user) run(args ...string) *command  { return u.prepare(args...).start() }
func (u user) json(args ...string) *command { return u.run(append([]string{"--json"}, args...)...) }

// barrier starts `dfnode barrier ... --json`.
func (u user) barrier(args ...string) *command {
	return u.json(append([]string{"barrier"}, args...)...)
}

// create makes a barrier of a new name. Settings are components, or flags if they start with a dash.
func (u user) create(settings ...string) string {
	u.t.Helper()
	name := fmt.Sprintf("%s/%d", u.t.Name(), shared.barriers.Add(1))
	args := []string{"create", name}
	for _, setting := range settings {
		if !strings.HasPrefix(setting, "-") {
			setting = "--component=" + setting
		}
		args = append(args, setting)
	}
	u.barrier(args...).ok()
	return name
}

// insert starts to give each key the value 1.
func (u user) insert(name string, component int, keys ...string) *command {
	var lines strings.Builder
	for _, key := range keys {
		quoted, _ := json.Marshal(key)
		fmt.Fprintf(&lines, `{"key":%s,"value":1}`+"\n", quoted)
	}
	return u.feeding(lines.String()).barrier("insert", name, fmt.Sprint("--component=", component))
}

// field returns one field of `barrier show`, as text.
func (u user) field(name, field string) string {
	u.t.Helper()
	return u.barrier("show", name).column(field)
}

func (u user) await(name, field, want string) {
	u.t.Helper()
	until(u.t, field+" to be "+want, func() bool { return u.field(name, field) == want })
}

func (c *command) exitCode() int {
	c.t.Helper()
	if c.ProcessState == nil {
		var exit *exec.ExitError
		if err := c.Wait(); err != nil && !errors.As(err, &exit) {
			c.t.Fatalf("%q: %v", c.Args, err)
		}
	}
	return c.ProcessState.ExitCode()
}

func (c *command) exits(want int) *command {
	c.t.Helper()
	if got := c.exitCode(); got != want {
		c.t.Fatalf("%.200q exits with %d, want %d\nstdout: %.2000s\nstderr: %.4000s", c.Args[1:], got, want, &c.stdout, &c.stderr)
	}
	return c
}

// ok returns the output of a command that must succeed.
func (c *command) ok() string {
	c.t.Helper()
	return c.exits(0).stdout.String()
}

// row is a line of JSON, with exact numbers.
type row map[string]any

func parseRows(t *testing.T, text string) (rows []row) {
	t.Helper()
	for line := range strings.Lines(text) {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var r row
		if err := decoder.Decode(&r); err != nil {
			t.Fatalf("%.300q is not JSON: %v", line, err)
		}
		rows = append(rows, r)
	}
	return rows
}

// column joins one field of every output line.
func (c *command) column(field string) string {
	c.t.Helper()
	var cells []string
	for _, r := range parseRows(c.t, c.ok()) {
		cells = append(cells, fmt.Sprint(r[field]))
	}
	return strings.Join(cells, " ")
}

// failure returns the JSON error that ends standard error.
func (c *command) failure() row {
	c.t.Helper()
	rows := parseRows(c.t, c.stderr.String())
	if len(rows) == 0 {
		c.t.Fatalf("%.200q printed no error", c.Args[1:])
	}
	return rows[len(rows)-1]
}

func (c *command) fails(exit int, code string, phrases ...string) row {
	c.t.Helper()
	failure := c.exits(exit).failure()
	equal(c.t, failure["code"], any(code))
	contains(c.t, fmt.Sprint(failure["message"]), phrases...)
	return failure
}

func (c *command) signal(signal os.Signal) *command {
	c.t.Helper()
	if err := c.Process.Signal(signal); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.2000v, want %.2000v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%.2000q lacks %q", text, phrase)
		}
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
