package statuspage_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/rpc/activity"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

func TestThePage(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1, func(config *cluster.Config) { config.Pprof = true })
	base := "http://" + pageAddress(c.Endpoints()[0]) + "/"
	viewer{t: t, client: http.DefaultClient}.await(base, "The cluster is healthy", "n1 leader", "No job, barrier or other object exists yet")
	// This one asks only once for each page, so it must not find the node busy with the others.
	t.Run("refusals", func(t *testing.T) { refusals(newScene(t, c.Client(t)), viewer{t: t, client: http.DefaultClient}, base) })
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, test := range map[string]func(*scene, viewer, string){
		"stuck job": stuckJob, "gateways": gateways, "failed job": failedJob, "objects": objects,
		"many objects": manyObjects, "hostile names": hostileNames,
	} {
		// The cases mostly wait, so they all run at once.
		cases.Go(func() {
			t.Run(name, func(t *testing.T) { test(newScene(t, c.Client(t)), viewer{t: t, client: http.DefaultClient}, base) })
		})
	}
}

func stuckJob(s *scene, v viewer, base string) {
	arrive := s.stuckJob("stuck", 16, 7, 12)
	s.join("stuck-forming", 8, 5, taskName)
	page := v.await(base+"?prefix=stuck", "at “step” for ranks 7, 12.", "14 waiting", "1 missing: 7", "1 waiting elsewhere: 12", "14 of 16",
		"Rank 7 worker-7 is alive, and has not arrived", "Rank 12 worker-12 waits at checkpoint instead", "Ranks 0–6, 8–11, 13–15 wait at step instead",
		"Job stuck-forming is forming", "5 of 8 joined")
	if !regexp.MustCompile(`<a class="missing" [^>]*>7</a>`).MatchString(page) || strings.Count(page, `<i class="vacant">`) != 3 {
		s.t.Errorf("the grids do not show the missing rank and three free places:\n%s", page)
	}
	v.await(base+"?job=stuck", "Note 7 worker-7 missing", "formed")
	v.await(base+"?job=stuck&rank=13", "Note 13 worker-13 waiting")
	arrive()
	v.await(base+"?job=stuck", "at “step” for rank 12.")
}

func gateways(s *scene, v viewer, base string) {
	store := s.Job("torch").Store(s.join("torch", 4, 4, taskName))
	for rank := range 3 {
		report, err := json.Marshal([]activity.Report{{Rank: rank, Reached: true, Waiting: []activity.Wait{{Kind: activity.Key, Name: "addr/3", Since: time.Now().Add(-time.Minute)}}}})
		check(s.t, err)
		check(s.t, store.Set(s.ctx, activity.KeyPrefix+taskName(rank), report))
	}
	check(s.t, store.Set(s.ctx, activity.KeyPrefix+taskName(3), []byte("not JSON")))
	v.await(base+"?job=torch", "for key “addr/3”.", "Not at a gateway yet: process 3", "processes 0–2", "3 waiting", "1 missing: 3")

	vast := s.Job("vast")
	for rank := range 50 {
		_, err := vast.Join(s.ctx, client.TaskSpec{Name: taskName(rank), Processes: 4096}, client.JobSpec{MinSize: 50, LivenessTimeout: time.Hour})
		check(s.t, err)
	}
	info, err := vast.Info(s.ctx)
	check(s.t, err)
	check(s.t, vast.Store(info.Generation).Set(s.ctx, activity.KeyPrefix+taskName(0), []byte(
		`[{"rank":0,"reached_gateway":true,"waiting_for":[{"kind":"key","name":"k","since":"2020-01-01T00:00:00Z"}]}]`)))
	v.await(base+"?job=vast", "for key “k”.", "50 running")
}

func failedJob(s *scene, v viewer, base string) {
	job := s.Job("failed")
	task, err := job.Join(s.ctx, client.TaskSpec{Name: "only"}, client.JobSpec{MinSize: 1, LivenessTimeout: time.Hour})
	check(s.t, err)
	placement, err := task.Placement(s.ctx, 0)
	check(s.t, err)
	check(s.t, task.Fail(s.ctx, placement.Generation, client.Failure{ExitStatus: 3, Stderr: "\x1b[31m<b>out of memory\n"}))
	for _, err := range task.Watch(s.ctx) { // it answers the roll call, and ends with the job
		check(s.t, err)
	}
	v.await(base+"?job=failed", "exit status 3", "its last line was “<b>out of memory”")
	v.await(base+"?prefix=failed", "failed failed")

	s.join("evicted", 2, 2, taskName)
	check(s.t, s.Job("evicted").Evict(s.ctx, taskName(1), "a bad GPU"))
	v.await(base+"?job=evicted", "1 dead: 1", "a bad GPU")
	v.await(base+"?job=absent", `job "absent" does not exist`)
}

func objects(s *scene, v viewer, base string) {
	s.oneOfEach("each")
	v.await(base+"?prefix=each",
		"the first wants 3 tuples, and finds 2 ready; of 1 incomplete key, the oldest lacks component 1.", "each 2 0 1 64 1 take each has lacked component 1",
		"Sync point each has waited", "each1 has not arrived", "Lock each lock has kept 1 request waiting", "each exclusive",
		"each int64 3 of 8", `"each"`, "each step of each running 2 0 1 2 6 each2 on each", "Functions 1 Function Nodes Memory each 6")
	_, err := s.CreateGraph(s.ctx, "each-idle", []client.GraphNode{{Name: "a"}}, client.GraphOptions{})
	check(s.t, err)
	v.await(base+"?prefix=each-idle", "Graph each-idle has 1 node ready, and no worker runs any.")
}

// manyObjects follows the links through all pages, and must meet each name once.
func manyObjects(s *scene, v viewer, base string) {
	const total = 620
	var update client.VariableUpdate
	for i := range total {
		update.Writes = append(update.Writes, client.AssignTo(fmt.Sprintf("many/%03d", i), tensor.Scalar(int64(i))))
	}
	_, err := s.UpdateVariables(s.ctx, update)
	check(s.t, err)
	page, more, name := v.await(base+"?prefix=many/", "Variables 500+"), regexp.MustCompile(`href="([^"]*)">Show more`), regexp.MustCompile(`>many/(\d+)<`)
	seen := 0
	for link := more.FindStringSubmatch(page); link != nil; link = more.FindStringSubmatch(page) {
		page = v.await(base+html.UnescapeString(link[1]), "many/")
		for _, found := range name.FindAllStringSubmatch(page, -1) {
			if found[1] != fmt.Sprintf("%03d", seen) {
				s.t.Fatalf("variable %s is in place %d", found[1], seen)
			}
			seen++
		}
	}
	if seen != total {
		s.t.Errorf("the pages show %d of %d variables", seen, total)
	}
}

func hostileNames(s *scene, v viewer, base string) {
	s.oneOfEach(hostile)
	for _, parameter := range []string{"job", "prefix"} {
		page := v.await(base+"?"+parameter+"="+url.QueryEscape(hostile), hostileShown+"1 is alive")
		_, shown, _ := strings.Cut(page, "<main>")
		if strings.Contains(page, "<script>") || strings.Contains(page, "<img src=x") || strings.Contains(shown, "\u202e") {
			s.t.Errorf("a name is not escaped:\n%s", page)
		}
	}
}

func refusals(s *scene, v viewer, base string) {
	for _, c := range []struct {
		host, path string
		status     int
	}{
		{"", "?rank=x&job=j", http.StatusBadRequest}, {"", "?only=nothing", http.StatusBadRequest}, {"", "?prefix=%ff", http.StatusBadRequest},
		{"", "?job=" + strings.Repeat("j", 2000), http.StatusBadRequest},
		{"", "assets/", http.StatusNotFound}, {"", "templates/page.html", http.StatusNotFound}, {"", "assets/page.js", http.StatusOK},
		{"localhost:1", "", http.StatusOK}, {"[::1]:1", "", http.StatusOK},
		{"rebound.example", "readyz", http.StatusMisdirectedRequest}, {"rebound.example", "metrics", http.StatusMisdirectedRequest},
		{"rebound.example", "", http.StatusMisdirectedRequest}, {"127.0.0.1.rebound.example:7403", "", http.StatusMisdirectedRequest},
		{"rebound.example", "debug/pprof/heap", http.StatusMisdirectedRequest},
	} {
		v.prepare = func(r *http.Request) { r.Host = c.host }
		if status, body := v.get(base + c.path); status != c.status {
			s.t.Errorf("host %q, /%.40s: status %d, want %d: %.100s", c.host, c.path, status, c.status, body)
		}
	}
	v.prepare = func(r *http.Request) { r.Method = http.MethodPost }
	if status, _ := v.get(base); status != http.StatusMethodNotAllowed {
		s.t.Errorf("POST: status %d", status)
	}
	v.prepare = func(r *http.Request) { r.Header.Set("Accept-Encoding", "identity") }
	v.await(base, "n1 leader")
}

func TestTheNodesShowWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c, v := testcluster.Start(t, 3), viewer{t: t, client: http.DefaultClient}
	newScene(t, c.Client(t)).variable("seen-through-a-follower", tensor.Scalar(true))
	var leader, last int
	var base string
	testcluster.Until(t, "a follower shows the present leader, and the variable", func() bool {
		leader = c.Leader()
		last = (leader + 1) % 3
		base = "http://" + pageAddress(c.Endpoints()[last]) + "/"
		text := textOf(v.await(base, "seen-through-a-follower"))
		return strings.Contains(text, fmt.Sprintf("n%d leader", leader+1)) && strings.Contains(text, fmt.Sprintf("n%d follower", last+1))
	})
	c.Stop((leader + 2) % 3)
	c.Stop(leader)
	v.await(base, "has no quorum", fmt.Sprintf("n%d unreachable", leader+1), fmt.Sprintf("n%d follower", last+1))
}

func (s secured) token(t *testing.T, name string) string {
	token, err := os.ReadFile(s.Path(name + "/token"))
	check(t, err)
	return strings.TrimSpace(string(token))
}

func (s secured) viewer(t *testing.T, token string, certificates ...tls.Certificate) viewer {
	authorities, err := trust.ReadCertificates(s.Path("node/ca.crt"))
	check(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: certificates}
	config.RootCAs.AddCert(authorities[0])
	v := viewer{t: t, client: &http.Client{Transport: &http.Transport{TLSClientConfig: config}}}
	if token != "" {
		v.prepare = func(r *http.Request) { r.SetBasicAuth("", token) }
	}
	return v
}

func TestAViewerSeesOnlyWhatItMayRead(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	certificate, err := tls.LoadX509KeyPair(s.Path("certified/tls.crt"), s.Path("certified/tls.key"))
	check(t, err)
	admin, reader, certified := s.viewer(t, s.token(t, "operator")), s.viewer(t, s.token(t, "reader")), s.viewer(t, "", certificate)
	everything := func(n int) (phrases []string) {
		for _, kind := range []string{"Jobs", "Sync points", "Barriers", "Locks", "Lists", "Variables", "Graphs and steps", "Functions"} {
			phrases = append(phrases, fmt.Sprint(kind, " ", n, " "))
		}
		return phrases
	}
	// The admin's page is still fresh when the others ask for the same address.
	admin.await(s.page, append(everything(3), "a-secret", "z-secret")...)
	for name, v := range map[string]viewer{"reader": reader, "certified": certified} {
		_, first := v.get(s.page)
		pages := first + v.await(s.page, append(everything(1), "vision/ours", "as "+name+" may see it")...) +
			v.await(s.page+"?prefix=a", "There is nothing here") + v.await(s.page+"?only=jobs&from=a", "vision/ours")
		if strings.Contains(pages, "secret") {
			t.Errorf("%s sees another team's names:\n%s", name, textOf(pages))
		}
	}
	if page := reader.await(s.page+"?job=a-secret", "permission denied"); strings.Contains(page, "a-secret0") {
		t.Error("a reader sees the tasks of another team's job")
	}
	for _, c := range []struct {
		viewer viewer
		path   string
		status int
	}{
		{s.viewer(t, ""), "", http.StatusUnauthorized}, {s.viewer(t, "not a token"), "", http.StatusUnauthorized},
		{reader, "debug/pprof/cmdline", http.StatusForbidden}, {admin, "debug/pprof/", http.StatusOK},
	} {
		if status, _ := c.viewer.get(s.page + c.path); status != c.status {
			t.Errorf("/%s: status %d, want %d", c.path, status, c.status)
		}
	}
}
