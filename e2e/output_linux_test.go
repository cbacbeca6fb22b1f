package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func newPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

// into starts a command with --json and the given standard output.
func (u user) into(stdout *os.File, args ...string) *command {
	c := u.prepare(append([]string{"--json"}, args...)...)
	c.Stdout = stdout
	return c.start()
}

// shell starts a script in which $0 is the binary.
func (u user) shell(script string, args ...string) *command {
	return u.with("DFNODE_JSON=true").program("sh", append([]string{"-c", script, u.prepare().Path}, args...)...).start()
}

func numberedKeys(n, width int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("%0*d", width, i))
	}
	return keys
}

// consumables makes a barrier, a list and a graph of one name. The graph's node has one attempt.
func (u user) consumables() string {
	name := u.create("int8")
	u.json("list", "reserve", name, "--element=string", "--capacity=2").ok()
	u.feeding(`{"nodes":[{"name":"a","kind":"task"}]}`).json("graph", "create", name, "--max-attempts=1").ok()
	return name
}

func TestNothingIsConsumedForOutputThatCannotBeWritten(t *testing.T) {
	u := newUser(t)
	name := u.consumables()
	u.insert(name, 0, "a").ok()
	u.json("list", "push", name, "x").ok()
	reader, broken := newPipe(t)
	_ = reader.Close()
	for _, line := range []string{"barrier take", "barrier take --follow", "barrier take --lease=1h", "barrier take --set-aside", "list pop", "graph claim"} {
		u.into(broken, append(strings.Fields(line), name)...).fails(1, "UNKNOWN", "broken pipe", "nothing was consumed")
		u.shell(`"$0" `+line+` "$1" >/dev/full`, name).fails(1, "UNKNOWN", "no space", "nothing was consumed")
		u.shell(`"$0" `+line+` "$1" 1</dev/null`, name).fails(1, "UNKNOWN", "bad file", "nothing was consumed")
	}
	equal(t, u.barrier("take", name, "--lease=1h").column("deliveries"), "1")
	equal(t, u.json("list", "pop", name).column("value"), "x")
	equal(t, u.json("graph", "claim", name).column("attempt"), "1")
}

func TestAWaitIsWithdrawnWhenItsReaderGoes(t *testing.T) {
	u := newUser(t)
	name := u.consumables()
	for noun, verb := range map[string]string{"barrier": "take", "list": "pop --wait"} {
		reader, writer := newPipe(t)
		c := u.into(writer, strings.Fields(noun+" "+verb+" "+name)...)
		until(t, "the wait", func() bool { return u.json(noun, "show", name).column("waiting") == "1" })
		_ = reader.Close()
		c.fails(1, "UNKNOWN", "broken pipe", "nothing was consumed")
		equal(t, u.json(noun, "show", name).column("waiting"), "0")
	}
}

func TestWhatDoesNotFitItsFileGoesBack(t *testing.T) {
	u := newUser(t)
	name, file := u.consumables(), filepath.Join(t.TempDir(), "out")
	keys := numberedKeys(100, 100)
	u.insert(name, 0, keys...).ok()
	u.barrier("close", name).ok()
	u.shell(`ulimit -f 8; "$0" barrier take "$1" -n 10 --follow >"$2"`, name, file).fails(1, "UNKNOWN", "too large", "nothing was consumed")
	printed := u.shell(`cat "$1"`, file).column("key")
	equal(t, printed+" "+u.barrier("take", name, "-n100", "--follow").column("key"), strings.Join(keys, " "))

	element := strings.Repeat("x", 20_000)
	u.json("list", "push", name, element).ok()
	u.shell(`ulimit -f 8; "$0" list pop "$1" >"$2"`, name, file).fails(1, "UNKNOWN", "too large", "nothing was consumed")
	equal(t, u.json("list", "pop", name).column("value"), element)
}

func TestAReaderThatGoesInMidBatchLosesNoneOfTheRest(t *testing.T) {
	u := newUser(t)
	u = u.with("TMPDIR=" + t.TempDir())
	keys := numberedKeys(2000, 1000) // more than a pipe holds
	interrupted := func(flags ...string) (name string, take *command) {
		name = u.create("int8")
		u.insert(name, 0, keys...).ok()
		reader, writer := newPipe(t)
		take = u.into(writer, append([]string{"barrier", "take", name, "-n2000"}, flags...)...)
		_, _ = io.ReadFull(reader, make([]byte, 5000))
		_ = reader.Close()
		return name, take
	}
	isTheRest := func(got string) {
		rest := strings.Fields(got)
		equal(t, len(rest) > 900 && len(rest) < 2000, true)
		equal(t, got, strings.Join(keys[len(keys)-len(rest):], " "))
	}
	_, take := interrupted()
	isTheRest(u.shell(`cat "$1"`, fmt.Sprint(take.fails(7, "UNAVAILABLE", "took effect")["unwritten"])).column("key"))
	name, take := interrupted("--lease=1h")
	take.fails(1, "UNKNOWN", "nothing was consumed")
	isTheRest(u.barrier("take", name, "-n2000", "--max-wait=0").column("key"))
}

func TestACommandThatActedSaysSoThoughItCannotPrint(t *testing.T) {
	u := newUser(t)
	name := u.consumables()
	for line, phrase := range map[string]string{
		"var add $1 5": "5", "kv add --job $1 n 6": "6", "list push $1 x": "pushed", "barrier close $1": "",
		"sync $1 --parties 1 --as a": "round", "sync $1 --parties 1 --as a --gather": "round",
	} {
		u.shell(`"$0" `+line+` >/dev/full`, name).fails(7, "UNAVAILABLE", "took effect", phrase)
	}
	for _, line := range []string{"var get $1", "kv get --job $1 n", "barrier show $1", "sync $1 --show", "limits", "version", "completion bash"} {
		u.shell(`"$0" `+line+` >/dev/full`, name).fails(1, "UNKNOWN", "cannot write to standard output")
	}
	u.shell(`"$0" var add --help >/dev/full`).exits(1)
}
