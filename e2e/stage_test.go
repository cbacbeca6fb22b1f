package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func (u user) rollouts(flags ...string) string {
	name := fmt.Sprint(u.t.Name(), shared.barriers.Add(1))
	u.run(append([]string{"barrier", "create", name, "--component=tokens=int32:?", "--component=reward=float32", "--group-size=2"}, flags...)...).ok()
	return name
}

// samples returns a line for each key, whose first letter is its group.
func samples(version int, values string, keys ...string) (lines string) {
	for _, key := range keys {
		lines += fmt.Sprintf(`{"key":%q,"group":%q,"version":%d,"values":{%s}}`+"\n", key, key[:1], version, values)
	}
	return lines
}

func (u user) claimKeys(barrier string, count int) (keys, lease string) {
	u.t.Helper()
	for _, row := range parseRows(u.t, u.json("barrier", "claim", barrier, "--read=tokens", "--write=reward", "--lease=1h", fmt.Sprint("-n", count)).ok()) {
		keys, lease = keys+fmt.Sprint(row["key"], row["values"]), fmt.Sprint(row["lease"])
	}
	return keys, lease
}

func TestAStageScoresGroupsThatTrainersShare(t *testing.T) {
	u := newUser(t)
	b := u.rollouts()
	u.feeding(samples(3, `"tokens":[1,2]`, "p0", "q0", "p1", "q1")).run("barrier", "insert", b).ok()
	contains(t, u.json("barrier", "show", b).ok(), `"writes":["reward"],"waiting":4`, `"bottleneck":true`)
	keys, lost := u.claimKeys(b, 3)
	equal(t, keys, "p0map[tokens:[1 2]]p1map[tokens:[1 2]]q0map[tokens:[1 2]]")
	u.run("barrier", "release", b, lost).ok()
	_, lease := u.claimKeys(b, 9)
	rewards := samples(3, `"reward":0.5`, "p0", "p1", "q0", "q1")
	u.feeding(rewards).json("barrier", "insert", b, "--lease", lost).fails(5, "FAILED_PRECONDITION", "no claim")
	u.run("barrier", "insert", b, "--lease", lease).ok()
	u.feeding(rewards).run("barrier", "insert", b, "--lease", lease).ok()

	share := func(round, share string) *command {
		return u.json("barrier", "take", b, "-n4", "--round", round, "--share", share)
	}
	second := share("7", "1/2").ok()
	contains(t, second, `{"index":0,"key":"q0","group":"q","version":3,"values":[[1,2],0.5]}`, `"q1"`)
	contains(t, share("7", "0/2").ok(), `"p0"`, `"p1"`)
	equal(t, share("7", "1/2").ok(), second)
	share("7", "0/1").fails(1, "FAILED_PRECONDITION", "in 2 shares")
	share("8", "0/4").fails(2, "INVALID_ARGUMENT", "whole groups")
	u.json("barrier", "take", b, "-n3").fails(2, "INVALID_ARGUMENT", "split a group")

	u.feeding(samples(3, `"tokens":[]`, "r0", "r1", "s0", "s1")+samples(3, `"reward":1`, "r0", "r1", "s0", "s1")).run("barrier", "insert", b).ok()
	_, _ = share("8", "0/2").ok(), share("8", "1/2").ok()
	share("7", "0/2").fails(1, "FAILED_PRECONDITION", "no longer keeps round 7")
}

func TestStaleAndUnfinishedGroupsAreAccountedFor(t *testing.T) {
	u := newUser(t)
	b := u.rollouts("--max-deliveries=1")
	u.feeding(samples(1, `"tokens":[1]`, "p0")+samples(2, `"tokens":[1]`, "p1", "q0", "q1", "r0")).run("barrier", "insert", b).ok()
	_, lease := u.claimKeys(b, 3)
	equal(t, u.json("barrier", "drop", b, "--below-version=2").ok(), `{"dropped":2}`+"\n")
	contains(t, u.feeding(samples(1, `"tokens":[1]`, "s0")).json("barrier", "insert", b).ok(), `"late":1`)
	contains(t, u.feeding(`{"key":"p0","value":1}`).json("barrier", "insert", b, "--component=reward", "--lease", lease).ok(), `"skipped":1`)
	u.run("barrier", "release", b, lease).ok()
	u.run("barrier", "close", b).ok()
	contains(t, u.json("barrier", "show", b).ok(), `"incomplete":0`, `"set_aside":3`, `"dropped":2,"late":1`)
	contains(t, u.json("barrier", "take", b, "--set-aside", "-n9").ok(), `"key":"q1","group":"q","version":2,"values":[[1],null]`, `"r0"`)
	u.json("barrier", "claim", b, "--write=reward", "--lease=1s").fails(4, "OUT_OF_RANGE", "no key lacks reward")
}

func TestAGeneratorWaitsForASlowStage(t *testing.T) {
	u := newUser(t)
	b := u.rollouts("--incomplete-capacity=2")
	u.feeding(samples(0, `"tokens":[1]`, "p0", "p1")).run("barrier", "insert", b).ok()
	ahead := u.feeding(samples(0, `"tokens":[1]`, "q0", "q1")).run("barrier", "insert", b)
	until(t, "the insert to wait", func() bool { return strings.Contains(u.json("barrier", "show", b).ok(), `"waiting_inserts":1`) })
	_, lease := u.claimKeys(b, 2)
	u.feeding(samples(0, `"reward":1`, "p0", "p1")).run("barrier", "insert", b, "--lease", lease).ok()
	ahead.ok()
}

func TestRowsThatBreakTheRulesAreRefusedWhole(t *testing.T) {
	u := newUser(t)
	b := u.rollouts()
	for lines, cause := range map[string]string{
		samples(0, `"tokens":[1]`, "p0", "p1", "p2"): "more than its 2 members",
		samples(0, `"score":1`, "p0"):                "only tokens, reward",
		samples(-1, `"tokens":[1]`, "p0"):            "negative",
		samples(0, ``, "p0"):                         "is empty",
		`{"key":"a","values":{"reward":1}}`:          "has no group",
	} {
		u.feeding(samples(0, `"tokens":[1]`, "z0")+lines).json("barrier", "insert", b).fails(2, "INVALID_ARGUMENT", cause)
	}
	contains(t, u.json("barrier", "show", b).ok(), `"incomplete":0`)
}
