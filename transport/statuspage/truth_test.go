//go:build browser && unix

package statuspage_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/tensor"
)

// site is a real node with real launchers, and a browser.
type site struct {
	*tab
	*scene
	cluster *scratch.Cluster
}

func (s site) open(query string) {
	s.do(chromedp.Navigate("http://" + pageAddress(s.cluster.Endpoints()[0]) + "/" + query))
}

func (s site) dfnode(ctx context.Context, args ...string) *exec.Cmd {
	binary, err := scratch.Binary()
	check(s.tab.t, err)
	cmd := exec.CommandContext(ctx, binary, append([]string{"--endpoints", s.cluster.Endpoints()[0]}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// run starts tasks of a job, which end with the test.
func (s site) run(tasks int, flags, script string) {
	for range tasks {
		cmd := s.dfnode(s.scene.ctx, append(strings.Fields("run --no-gossip --drain-grace=1s "+flags), "--", "sh", "-c", script)...)
		check(s.tab.t, cmd.Start())
		s.waiting.Go(func() { _ = cmd.Wait() })
	}
}

func TestInABrowserThePageTellsTheTruth(t *testing.T) {
	cluster, b := scratch.ForTest(t, 1), openTab(t)
	b.do(chromedp.Navigate("about:blank"))
	for _, row := range []struct {
		name string
		test func(site)
	}{
		{"a stuck job among healthy ones", aStuckJobComesFirst},
		{"a crash loop", aCrashLoopIsFailing},
		{"a failed rank", aFailedRankIsMarked},
		{"earlier failures", everyFailureHasItsOutput},
		{"an ended job", anEndedJobIsStopped},
		{"a progress bar", outputIsAsATerminalLeftIt},
		{"an exit status", anExitStatusIsSaidOnce},
		{"a starved take", aStarvedTakeIsReported},
		{"a phone", tablesFitAPhone},
		{"a frozen node", aFrozenNodeIsStale},
	} {
		t.Run(row.name, func(t *testing.T) {
			b.t = t
			row.test(site{b, newScene(t, cluster.Client(t)), cluster})
		})
	}
}

func aStuckJobComesFirst(s site) {
	for i := range 510 { // more than the overview reads
		s.join(fmt.Sprintf("many/healthy-%03d", i), 1, 1, taskName)
	}
	s.join("many/stuck", 2, 1, taskName)
	s.open("?prefix=many/")
	s.await("Job many/stuck is forming: waiting for tasks")
	evaluate(s.tab, `document.querySelector(".card h3").textContent + " " + document.querySelector(".findings").className`, "many/stuck findings warn")

	status, err := s.dfnode(s.scene.ctx, "status").Output()
	if check(s.tab.t, err); !strings.Contains(string(status), "! Job many/stuck is forming") {
		s.tab.t.Errorf("dfnode status says:\n%s", status)
	}
	s.open("metrics")
	s.await(`dfnode_findings{kind="job",severe="false"} 1`)
}

func aCrashLoopIsFailing(s site) {
	s.run(1, "--job loop --size 1 --max-restarts 100", `[ "$TORCHELASTIC_RESTART_COUNT" = 3 ] && exec sleep 600; echo no such file >&2; exit 1`)
	s.open("?prefix=loop")
	s.await("Job loop is failing: 3 failures", "failed with exit status 1; its last line was “no such file”", "loop failing generation")
	evaluate(s.tab, `document.querySelector(".findings").className`, "findings bad")
	evaluate(s.tab, `document.querySelectorAll(".timeline .failed").length`, 3)
	s.save("failing")
}

func aFailedRankIsMarked(s site) {
	s.run(3, "--job rank --size 3", `[ "$RANK" = 1 ] && exit 1; exec sleep 600`)
	s.open("?job=rank")
	s.await("has failed", "1 failed: 1", "2 stopped")
	evaluate(s.tab, `document.querySelector(".tiles .failed").textContent`, "1")
}

func everyFailureHasItsOutput(s site) {
	s.run(2, "--job spared --size 2 --recoverable", `[ "$RANK" = 0 ] && exec sleep 600; echo dropped here >&2; exit 1`)
	s.open("?job=spared")
	s.await("Last failure: process 1", "1 failed: 1")
	evaluate(s.tab, `document.querySelector(".card pre").textContent`, "dropped here")

	s.run(1, "--job twice --size 1 --max-restarts 1", `echo attempt "$TORCHELASTIC_RESTART_COUNT" >&2; exit 1`)
	s.open("?job=twice")
	s.await("has failed")
	evaluate(s.tab, `[...document.querySelectorAll("summary")].at(-1).click(); "opened"`, "opened")
	s.await("Standard error attempt 0")
}

func anEndedJobIsStopped(s site) {
	s.run(2, "--job ended --size 2", "exec sleep 600")
	s.open("?job=ended")
	s.await("2 running")
	check(s.tab.t, s.Job("ended").Abort(s.scene.ctx, "enough"))
	s.await("aborted", "2 stopped")
	evaluate(s.tab, `document.querySelectorAll("main .running").length`, 0)
}

func outputIsAsATerminalLeftIt(s site) {
	s.run(1, "--job bar --size 1", `printf ' 10%%|#  |\r 99%%|###|\r\033[K\033[1;31mCUDA out of memory\033[0m\n' >&2; exit 1`)
	s.open("?job=bar")
	s.await("has failed")
	evaluate(s.tab, `document.querySelector(".card pre").textContent`, "CUDA out of memory")
}

func anExitStatusIsSaidOnce(s site) {
	s.run(1, "--job seven --size 1", "exit 7")
	s.open("?job=seven")
	s.await("has failed", "exit status 7")
	evaluate(s.tab, `document.body.innerText.includes("7: exit status 7")`, false)
}

func aStarvedTakeIsReported(s site) {
	b, err := s.CreateBarrier(s.scene.ctx, "empty", []tensor.Spec{{DType: tensor.Int64}}, client.WithCapacity(8))
	check(s.tab.t, err)
	s.waiting.Go(func() { _, _ = b.Take(s.scene.ctx, 4) })
	s.open("?prefix=empty")
	s.await("Barrier empty has kept 1 take waiting", "the first wants 4 tuples, and finds 0 ready.")
}

func tablesFitAPhone(s site) {
	s.oneOfEach("phone")
	s.do(chromedp.EmulateViewport(390, 800))
	defer s.do(chromedp.EmulateViewport(1200, 900))
	for name, query := range map[string]string{"phone": "?prefix=phone", "phone-job": "?job=twice"} {
		s.open(query)
		s.await("Live")
		s.save(name)
		evaluate(s.tab, `[...document.querySelectorAll("tbody td, tbody th")].filter(cell => cell.textContent.trim()).every(cell => {
			const box = cell.getBoundingClientRect();
			return box.width > 0 && box.right <= innerWidth && cell.scrollWidth <= cell.clientWidth + 1;
		})`, true)
		evaluate(s.tab, `getComputedStyle(document.querySelector("#nodes td"), "::before").content`, `"Role"`)
	}
}

// It turns stale while its request is still under way, and not when that times out.
func aFrozenNodeIsStale(s site) {
	s.open("?prefix=nothing")
	s.await("Live", "The cluster is healthy")
	node := s.cluster.Nodes[0]
	check(s.tab.t, node.Pause())
	s.await("Stale: this node does not answer")
	evaluate(s.tab, `timer === undefined && !document.body.innerText.includes("healthy")`, true)
	check(s.tab.t, node.Resume())
	s.await("Live", "The cluster is healthy")
}
