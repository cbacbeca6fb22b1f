//go:build browser

package statuspage_test

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this directory")

// tab is a Chromium that can reach only loopback.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func openTab(t *testing.T) *tab {
	path, err := exec.LookPath("chromium")
	check(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1200, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.IgnoreCertErrors, // the CA is the test's own
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b, messages := &tab{t: t, ctx: ctx}, chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, message.Text)
			b.mu.Unlock()
		}
	}()
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T comparable](b *tab, script string, want T) {
	b.t.Helper()
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if check(b.t, err); got != want {
		b.t.Errorf("%s is %v, want %v", script, got, want)
	}
}

// await waits, without reloading, until the page shows the phrases.
func (b *tab) await(phrases ...string) {
	b.t.Helper()
	awaitPhrases(b.t, phrases, func() string {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText")) // it fails between two pages
		return strings.Join(strings.Fields(text), " ")
	})
}

// wantQuietConsole fails on any exception, failed load or breach of the policy.
func (b *tab) wantQuietConsole() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.console) > 0 {
		b.t.Errorf("the console says: %q", b.console)
	}
}

func (b *tab) useScheme(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.t, err)
}

func (b *tab) save(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(b.t, err)
		check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

const fitsTheWindow = "document.documentElement.scrollWidth <= innerWidth"

func TestInABrowserThePageFollowsTheCluster(t *testing.T) {
	c := testcluster.Start(t, 3, func(config *cluster.Config) { config.Version = "v1.0.0" })
	s, b, leader := newScene(t, c.Client(t)), openTab(t), c.Leader()
	shown := (leader + 1) % 3
	arrive := s.stuckJob("vision/resnet", 48, 7, 41)
	s.join("speech/finetune", 16, 11, taskName)
	s.starvedBarrier("rl/episodes", "episode-1093", 23)
	s.contestedLock("vision/checkpoint", "worker-41", "evaluator")
	s.variable("vision/step", tensor.Scalar[int64](18_400))
	s.list("rl/seeds")
	s.runningGraph("vision/evaluate", "vision/score", "shard-", "evaluator")

	b.do(chromedp.Navigate("http://" + pageAddress(c.Endpoints()[shown]) + "/"))
	b.await("Live", "for ranks 7, 41", "Rank 41 worker-41 waits at checkpoint instead", "11 of 16 joined", "Lock vision/checkpoint has kept")
	const background = "getComputedStyle(document.body).backgroundColor"
	for scheme, colour := range map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(18, 21, 27)"} {
		b.useScheme(scheme)
		evaluate(b, background, colour)
		b.save(scheme)
	}
	b.useScheme("light")
	evaluate(b, `new Set([...document.querySelectorAll(".legend i")].map(i => getComputedStyle(i).clipPath)).size`, 3)

	// An update keeps the elements that are still there, and what is typed.
	b.do(chromedp.SendKeys(chromedp.CSS("input[name=prefix]"), "vision/"))
	evaluate(b, `(window.cell = document.querySelector("a.missing")).textContent`, "7")
	arrive()
	b.await("for rank 41", "47 of 48")
	evaluate(b, `cell.isConnected && cell.className`, "waiting")
	b.do(chromedp.KeyEvent("\r"))
	b.await("Jobs 1 ")
	b.do(chromedp.Click(chromedp.CSS("h3 a")))
	b.await("Tasks 48", "41 worker-41 waiting elsewhere")
	b.save("job")
	b.do(chromedp.EmulateViewport(390, 800), chromedp.Click(chromedp.CSS(".home")))
	b.await("Jobs 2 ")
	evaluate(b, fitsTheWindow, true)
	b.save("narrow")
	b.wantQuietConsole()

	b.do(chromedp.EmulateViewport(1200, 900))
	c.Stop((leader + 2) % 3)
	c.Stop(leader)
	b.await("has no quorum", fmt.Sprintf("n%d unreachable", leader+1))
	b.save("no-quorum")
	c.Stop(shown)
	b.await("this node does not answer")
	for node := range 3 {
		c.Restart(node)
	}
	b.await("Live", "vision/resnet")
}

func TestInABrowserTenThousandRanksAndHostileNames(t *testing.T) {
	c := testcluster.Start(t, 1)
	s, b, address := newScene(t, c.Client(t)), openTab(t), pageAddress(c.Endpoints()[0])
	arrive := s.stuckJob("large", 10_000, 4021, 9876)
	s.stuckJob("medium", 512, 100, 300)
	b.do(chromedp.Navigate("http://" + address + "/"))
	b.await("for ranks 4021, 9876", "9,998 waiting", "for ranks 100, 300")
	evaluate(b, `document.querySelector(".dots").children.length`, 10_000)
	evaluate(b, `document.querySelector(".dots").children[4021].className`, "missing")
	b.save("large")
	arrive()
	b.await("for rank 9876", "9,999 waiting")
	b.do(chromedp.Click(chromedp.CSS(".dots .elsewhere")))
	b.await("Tasks 10,000", "Note 9876 worker-9876 waiting elsewhere")

	long := hostile + strings.Repeat("W", 120)
	s.oneOfEach(hostile)
	s.oneOfEach(long)
	b.do(chromedp.Navigate("http://" + address + "/?prefix=" + url.QueryEscape(hostile[:4])))
	b.await(hostileShown+"1 is alive", "Lock "+hostileShown+" lock has kept")
	b.save("hostile")
	const harmless = `typeof pwned === "undefined" && !document.querySelector("main script, main img") && ` + fitsTheWindow
	evaluate(b, harmless, true)
	b.do(chromedp.Click(chromedp.CSS(".tiles .missing")))
	b.await("Tasks 2", "Note 1 "+hostileShown)
	evaluate(b, harmless, true)
	b.wantQuietConsole()

	// The policy would stop a script even if one got in.
	evaluate(b, `try { document.body.innerHTML = "<b>"; "allowed" } catch (e) { e.name }`, "TypeError")
	evaluate(b, `document.body.setAttribute("style", "display: none"); getComputedStyle(document.body).display`, "block")

	b.do(chromedp.Navigate("http://" + strings.Replace(address, "127.0.0.1", "rebound.example", 1) + "/"))
	b.await("serves this only under an IP address")
}

// signIn answers the browser's prompt for a password, as a person would.
func (b *tab) signIn(token string) {
	paused, prompts := chromedp.Events(b.ctx, fetch.RequestPaused), chromedp.Events(b.ctx, fetch.AuthRequired)
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	check(b.t, err)
	go func() {
		for request, err := range paused {
			if err == nil {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
			}
		}
	}()
	go func() {
		answer := &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: "anybody", Password: token}
		for prompt, err := range prompts {
			if err == nil {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: prompt.RequestID, AuthChallengeResponse: answer})
				answer = &fetch.AuthChallengeResponse{Response: "CancelAuth"} // once must do
			}
		}
	}()
}

func TestInABrowserAReaderSignsInAndSeesOnlyItsTeam(t *testing.T) {
	s, b := startSecured(t), openTab(t)
	b.signIn(s.token(t, "reader"))
	b.do(chromedp.Navigate(s.page))
	b.await("as reader may see it", "Job vision/ours has waited")
	s.scene.variable("later-secret", tensor.Scalar(true))
	s.scene.variable("vision/later", tensor.Scalar(true))
	b.await("vision/later")
	evaluate(b, `document.documentElement.outerHTML.includes("secret")`, false)
	b.wantQuietConsole()
	_, err := s.Revoke(false, "reader")
	check(t, err)
	b.await("Your credentials are refused")
}
