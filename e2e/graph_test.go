//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

const gatedNodes = `{"nodes":[
  {"name":"score","op":"evaluate","source":"eval.py:3"},
  {"name":"gate","kind":"switch","inputs":["score"]},
  {"name":"keep","inputs":["gate:0"]},
  {"name":"promote","inputs":["gate:1"],"after":["score"]},
  {"name":"report","kind":"merge","inputs":["keep","promote"]}]}`

// claim returns the row of a claim, which must be on the node given.
func (u user) claim(graph, node string, flags ...string) (claim row, token string) {
	u.t.Helper()
	claim = parseRows(u.t, u.json(append([]string{"graph", "claim", graph}, flags...)...).ok())[0]
	equal(u.t, claim["node"], any(node))
	return claim, fmt.Sprint("--token=", claim["token"])
}

func TestAGraphRunsFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.feeding(`{"nodes":[{"name":"a","after":["a"],"source":"f.py:9"}]}`).json("graph", "create", "gated").fails(2, "INVALID_ARGUMENT", "cycle", "f.py:9")
	u.feeding(gatedNodes).run("graph", "create", "gated", "--record-metadata", "--argument", "int32=[4,2]").ok()
	_, stale := u.claim("gated", "score", "--lease", "1ms")
	claim, token := u.claim("gated", "score", "--worker", "w1")
	equal(t, fmt.Sprint(claim["attempt"], claim["arguments"]), "2[map[dtype:int32 shape:[2] value:[4 2]]]")
	contains(t, u.run("graph", "show", "gated").ok(), "1 started", "w1")
	u.json("graph", "complete", "gated", "score", stale).fails(5, "FAILED_PRECONDITION", "eval.py:3")
	u.run("graph", "extend", "gated", "score", "2m", token).ok()
	u.run("graph", "complete", "gated", "score", token, "--value", "0.75").ok()
	_, token = u.claim("gated", "gate")
	u.json("graph", "complete", "gated", "gate", token).fails(2, "INVALID_ARGUMENT", "branch")
	u.run("graph", "complete", "gated", "gate", token, "--branch", "1").ok()
	claim, token = u.claim("gated", "promote")
	equal(t, fmt.Sprint(claim["inputs"]), "[map[name:gate:1 values:[map[dtype:float64 shape:[] value:0.75]]]]")
	u.run("graph", "complete", "gated", "promote", token, "--value", "/ckpt/7").ok()
	_, token = u.claim("gated", "report")
	u.run("graph", "complete", "gated", "report", token).ok()
	u.json("graph", "claim", "gated").fails(4, "OUT_OF_RANGE")

	shown := u.json("graph", "show", "gated")
	equal(t, shown.column("completed")+shown.column("dead")+shown.column("state"), "[score gate promote report][keep]succeeded")
	contains(t, u.run("graph", "show", "gated", "report").ok(), `string="/ckpt/7"`)
	contains(t, u.run("graph", "show", "gated", "--dot").ok(), `n1 -> n3 [label="1"]`, "n0 -> n3 [style=dashed]", `"keep\ndead"`)
	equal(t, u.json("graph", "events", "gated").column("kind"), "lost completed completed completed completed")
	contains(t, u.run("graph", "trace", "gated").ok(), `"traceEvents":[`, `"source":"eval.py:3"`)
}

func TestAStepReportsItsFailureAndTakesItsObjectsWithIt(t *testing.T) {
	u := newUser(t)
	u.feeding(gatedNodes).run("function", "add", "gating").ok()
	u.feeding(u.json("function", "show", "gating").ok()).json("function", "add", "gating").fails(1, "ALREADY_EXISTS")
	equal(t, u.json("function", "list", "gating").column("nodes"), "5")
	u.run("step", "start", "gating/1", "gating").ok()
	u.run("function", "remove", "gating").ok()
	u.run("barrier", "create", "gating/scores", "--component", "float32", "--step", "gating/1").ok()
	waiting := u.json("step", "wait", "gating/1")
	_, token := u.claim("gating/1", "score")
	u.run("graph", "fail", "gating/1", "score", token, "--message", "out of memory").ok()
	waiting.fails(5, "ABORTED", `node "score" (defined at "eval.py:3") failed: out of memory`)
	equal(t, u.json("graph", "list", "gating/").column("state"), "failed")
	u.run("step", "end", "gating/1").ok()
	u.json("barrier", "show", "gating/scores").fails(1, "NOT_FOUND")
}

func TestACommandUnderRunClaimsAsItsTask(t *testing.T) {
	u := newUser(t)
	dfnode := u.prepare().Path
	script := `"$0" job register-device "$DFNODE_JOB" "$DFNODE_TASK" sim >&2 &&
echo '{"nodes":[{"name":"a","device":"sim"}]}' | "$0" graph create placed --owner "$DFNODE_TASK" >&2 &&
"$0" graph claim placed --json`
	contains(t, u.run("run", "--job", "placing", "--size", "1", "--", "sh", "-c", script, dfnode).ok(), `"device":"sim"`)
	u.json("graph", "show", "placed").fails(1, "NOT_FOUND")
}
