//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestBadCommandLines(t *testing.T) {
	u, _ := loneUser(t)
	for line, phrase := range map[string]string{
		"barier":                                                  "did you mean barrier",
		"barrier tke x":                                           "did you mean take",
		"help barrier tke":                                        "did you mean take",
		"completion bogus":                                        "unknown command",
		"limits bogus":                                            "unexpected argument",
		"barrier take x --bogus":                                  "unknown flag",
		"barrier take x -n many":                                  `"many"`,
		"barrier take x -n 99999999999999999999":                  "out of range",
		"barrier take x --timeout -1s":                            "not negative",
		"barrier take x --timeout 5":                              "such as 500ms",
		"barrier take x --max-bytes lots":                         "such as 4096",
		"barrier take x --lease 0s":                               "must be positive",
		"barrier take x --follow -n 0":                            "at least 1",
		"barrier take x --set-aside --follow":                     "set-aside",
		"barrier take":                                            "argument is missing",
		"barrier insert x --component 0 no-such-file":             "no-such-file",
		"barrier create x --component float":                      "unknown dtype",
		"barrier create x --component int8:0":                     "positive integer",
		"barrier create x --component int8:1e9":                   "positive integer",
		"barrier create x --component int8:9999999999x9999999999": "overflows",
		"barrier ack x lease":                                     "is not a lease",
		"barrier ack x 1 first":                                   "is not an integer",
		"barrier extend x 1 soon":                                 "want a duration",
		"limits set":                                              "at least one of the flags",
		"limits set --waits 0":                                    "must be positive",
		"status --endpoints nowhere":                              "is not HOST:PORT",
		"dev --nodes 0":                                           "--nodes must be",
		"dev --listen 7400":                                       "loopback address",
		"serve --data x":                                          `"id" not set`,
		"serve --id n1 --data x --log-level loud":                 "loud",
		"serve --id n1 --data x --log-format xml":                 "text or json",
	} {
		u.run(append(strings.Fields(line), "--json")...).fails(2, "INVALID_ARGUMENT", phrase)
	}
	u.with("DFNODE_JSON=true").run("--bogus").fails(2, "INVALID_ARGUMENT")
	equal(t, u.run("barrier", "take", "--bogus").exits(2).stderr.String(), "dfnode: unknown flag: --bogus\nSee 'dfnode barrier take --help'.\n")
}

func TestFlagBeatsVariableBeatsDefault(t *testing.T) {
	u := newUser(t)
	name := u.create("int32")
	u.insert(name, 0, "a", "b", "c", "d").ok()

	bad := u.with("DFNODE_TIMEOUT=soon")
	bad.json("status").fails(2, "INVALID_ARGUMENT", "DFNODE_TIMEOUT")
	bad.json("status", "--timeout=1m").ok()
	bad.run("version").ok()
	u.at("nowhere").json("status", "--endpoints", strings.Join(shared.cluster.Endpoints(), ", ")).ok()
	contains(t, u.with("DFNODE_JSON=1").run("status", "--json=false").ok(), "ADDRESS")

	two := u.with("DFNODE_BARRIER_TAKE_COUNT=2")
	equal(t, two.barrier("take", name).column("key"), "a b")
	equal(t, two.barrier("take", name, "-n", "1").column("key"), "c")
	others := u.with("DFNODE_COUNT=x", "DFNODE_LEASE=x", "DFNODE_ID=n1", "DFNODE_BARRIER_CREATE_COMPONENT=x", "DFNODE_VERSION=1.2", "DFNODE_TIMEOUT=")
	equal(t, others.barrier("take", name).column("key"), "d")
	others.run().ok()
}

func TestHelpVersionAndCompletion(t *testing.T) {
	u := newUser(t)
	contains(t, u.run("--help").ok(), "Exit codes", "barrier", "dev")
	contains(t, u.run("help", "barrier", "insert").ok(), "Examples:", "$DFNODE_ENDPOINTS")
	contains(t, u.json("version").column("go"), "go1.")
	contains(t, u.run("completion", "bash").ok(), "__start_dfnode")

	name := u.create("int32")
	u.barrier("create", name+"$(true)", "--component=int32").ok()
	equal(t, u.run("__complete", "barrier", "take", name).ok(), name+"\n:4\n")
}

func TestNoNodeAnswers(t *testing.T) {
	u, address := loneUser(t)
	take, status := u.run("barrier", "take", "x"), u.run("status", "--timeout=0")
	u.barrier("close", "x", "--timeout=300ms").fails(6, "UNAVAILABLE", "cannot reach any node", address, "no effect")
	u.json("status", "--timeout=300ms").fails(6, "UNAVAILABLE", "cannot reach any node")
	take.stderr.await(t, "cannot reach any node")
	status.stderr.await(t, "cannot reach any node")
	take.signal(os.Interrupt).exits(130)
	status.signal(os.Interrupt).exits(130)
}
