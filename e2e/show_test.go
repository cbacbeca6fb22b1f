//go:build unix

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func TestShowListsIncompleteKeys(t *testing.T) {
	u := newUser(t)
	name := u.create("int8", "int8", "int8")
	keys := make([]string, 2500) // three pages
	for i := range keys {
		keys[i] = fmt.Sprintf("k%04d", i)
	}
	u.insert(name, 1, keys...).ok()
	equal(t, u.barrier("show", name, "--incomplete").column("key"), strings.Join(keys, " "))
	equal(t, u.barrier("show", name, "--incomplete", "--limit=2").column("missing"), "[0 2] [0 2]")
	contains(t, u.field(name, "incomplete_keys"), "k0009")
	contains(t, u.run("barrier", "show", name).ok(), "k0009", "0,2", "and 2,490 more")

	equal(t, u.barrier("delete-keys", name, "k0000", "k0001", "absent").column("deleted"), "2")
	equal(t, u.field(name, "incomplete"), "2498")
}

func TestCreateListAndDelete(t *testing.T) {
	u := newUser(t)
	name := u.create("int8:?x2", "int8", "--capacity=5", "--max-incomplete=6", "--max-deliveries=7", "--incomplete-ttl=50ms", "--duplicate-window=1m")
	for field, want := range map[string]string{
		"components": "[int8:?x2 int8]", "capacity": "5", "max_incomplete": "6", "max_deliveries": "7",
		"incomplete_ttl_seconds": "0.05", "duplicate_window_seconds": "60", "closed": "false",
	} {
		equal(t, u.barrier("list", name).column(field), want)
	}
	u.insert(name, 1, "orphan").ok()
	u.await(name, "expired", "1")
	u.barrier("create", name, "--component=int8:?x2", "--component=int8").ok()
	u.barrier("create", name, "--component=string").fails(1, "ALREADY_EXISTS", "int8:?x2", "string")
	u.barrier("delete", name).ok()
	equal(t, u.barrier("list", name).ok(), "")
}

func TestUsersTextStaysText(t *testing.T) {
	u := newUser(t)
	const key = "\x1b[2J\t\n\u009b\u202e"
	name := u.create("string", "string") + "\u202e"
	u.barrier("create", name, "--component=string", "--component=int8").ok()
	u.feeding(`{"key":"\u001b[2J\t\n\u009b\u202e","value":"\u001b\u009b\u007f"}`).barrier("insert", name, "--component=0").ok()
	text := u.run("barrier", "show", name).ok() + u.run("barrier", "list", name).ok()
	u.insert(name, 1, key).ok()
	text += u.run("barrier", "take", name).ok() + u.run("barrier", "take", name, "--"+key).exits(2).stderr.String()
	equal(t, strings.Count(text, strconv.Quote(key)), 2)
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
		t.Errorf("the output has unprintable characters: %q", text)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	u := user{t: t}.at(scratch.ForTest(t, 1).Endpoints()...)
	contains(t, u.json("limits", "set", "--objects=1", "--state-bytes=1GiB").ok(), `"state_bytes":1073741824,"objects":1,`)
	u.create("int8")
	u.barrier("create", "second", "--component=int8").fails(1, "RESOURCE_EXHAUSTED")
	contains(t, u.json("limits").column("used"), "objects:1")
	contains(t, u.run("limits").ok(), "1.0 GiB")
}
