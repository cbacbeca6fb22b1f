package transport_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/grpc/codes"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/security/trust"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

// fetch gets a path from the HTTP port of the node at a client address.
func fetch(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	return fetchWith(t, http.DefaultClient, "http", address, path)
}

func fetchWith(t *testing.T, web *http.Client, scheme, address, path string) (status int, body string) {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	request, err := http.NewRequestWithContext(testcluster.Context(t), http.MethodGet, scheme+"://"+net.JoinHostPort(host, strconv.Itoa(number+3))+path, nil)
	check(t, err)
	response, err := web.Do(request)
	check(t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(read)
}

// wantSamples waits until a node's metrics hold each line.
func wantSamples(t *testing.T, address string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		testcluster.Until(t, "the metrics say "+line, func() bool {
			_, body := fetch(t, address, "/metrics")
			return strings.Contains(body, "\n"+line+"\n")
		})
	}
}

func TestMetricsTellWhatHappened(t *testing.T) {
	t.Parallel()
	c, ctx := testcluster.Start(t, 3, testcluster.Steady), testcluster.Context(t)
	at := c.Leader()
	leader, follower, user := c.Endpoints()[at], c.Endpoints()[(at+1)%3], c.Client(t, at)

	barriers := pb.NewBarrierServiceClient(connect(t, follower))
	createBytes(t, barriers)
	taken := make(chan error)
	go func() {
		_, err := barriers.Take(ctx, &pb.TakeRequest{Name: "b", Count: 1})
		taken <- err
	}()
	wantSamples(t, follower, "dfnode_waits 1", "dfnode_objects 1", "dfnode_is_leader 0", "dfnode_has_leader 1")
	_, err := barriers.Insert(ctx, insertA())
	check(t, err)
	check(t, <-taken)
	_, err = barriers.GetBarrier(ctx, &pb.GetBarrierRequest{Name: "a-user-chose-this"})
	wantCode(t, err, codes.NotFound, "")

	job := user.Job("a-user-chose-this")
	for _, name := range []string{"evicted", "stays"} {
		_, err = job.Join(ctx, client.TaskSpec{Name: name}, client.JobSpec{MinSize: 3, LivenessTimeout: testcluster.Patience})
		check(t, err)
	}
	check(t, job.Evict(ctx, "evicted", ""))
	check(t, user.SetLimits(ctx, client.Limits{Objects: 2}))
	_, err = user.CreateJob(ctx, "third", client.JobSpec{MinSize: 1})
	wantCode(t, err, codes.ResourceExhausted, "max_objects")

	wantSamples(t, leader,
		`dfnode_calls_total{code="OK",method="BarrierService/Take"} 1`, `dfnode_calls_total{code="OK",method="JobService/JoinJob"} 2`,
		`dfnode_calls_total{code="NOT_FOUND",method="BarrierService/GetBarrier"} 1`, `dfnode_overload_refusals_total{stage="leader"} 1`,
		"dfnode_release_seconds_count 1", "dfnode_evictions_total 1", "dfnode_tasks 1", `dfnode_jobs{state="forming"} 1`,
		"dfnode_max_objects 2", "dfnode_waits 0", "dfnode_streams 2", `dfnode_alarm{alarm="diverged"} 0`,
		"dfnode_is_leader 1", `dfnode_members{role="voter"} 3`)
	wantSamples(t, follower, "dfnode_tasks 1", "dfnode_evictions_total 0", `dfnode_calls_total{code="OK",method="JobService/JoinJob"} 0`)

	_, body := fetch(t, leader, "/metrics")
	if strings.Contains(body, "a-user-chose-this") {
		t.Error("a user's name is in the metrics")
	}
	if status, _ := fetch(t, leader, "/debug/pprof/heap"); status != http.StatusNotFound {
		t.Errorf("a profile without --pprof: status %d", status)
	}

	stopped := (at + 2) % 3
	peer := `{peer="n` + strconv.Itoa(stopped+1) + `"} `
	wantSamples(t, leader, "dfnode_peer_up"+peer+"1", "dfnode_peer_lag_entries"+peer+"0")
	c.Stop(stopped)
	wantSamples(t, leader, "dfnode_peer_up"+peer+"0")
	check(t, job.Abort(ctx, ""))
	if _, body := fetch(t, leader, "/metrics"); strings.Contains(body, "dfnode_peer_lag_entries"+peer+"0") {
		t.Error("a stopped peer does not lag")
	}
}

// A leader with peers and TLS has every series. Each one's name, type and labels must be those of its row.
func TestTheManualListsExactlyTheMetrics(t *testing.T) {
	t.Parallel()
	c := testcluster.StartSecure(t, 2)
	dir := c.Issue(t, pki.Request{Name: "prometheus", Roles: []string{access.RoleRead + "nothing/"}}).Dir
	certificate, err := tls.LoadX509KeyPair(dir+"/tls.crt", dir+"/tls.key")
	check(t, err)
	authorities, err := trust.ReadCertificates(dir + "/ca.crt")
	check(t, err)
	config := &tls.Config{ServerName: "node.dfnode.internal", RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}}
	config.RootCAs.AddCert(authorities[0])
	for _, name := range []string{"nothing/but this", "another's"} {
		b, err := c.Client(t).CreateBarrier(t.Context(), name, []tensor.Spec{{DType: tensor.Bool}, {DType: tensor.Bool}}, client.WithComponentNames("x", "y"))
		check(t, err)
		check(t, b.Insert(t.Context(), 0, []string{"k"}, []tensor.Tensor{tensor.Scalar(true)}))
	}
	commitSteps(t, c.Client(t).Job("nothing/job"))
	var body string
	testcluster.Until(t, "the leader reports its peer", func() bool {
		_, body = fetchWith(t, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, "https", c.Endpoints()[c.Leader()], "/metrics")
		return strings.Contains(body, "dfnode_peer_up")
	})
	if strings.Contains(body, "another's") || !strings.Contains(body, `dfnode_stage_waiting_keys{name="nothing/but this",reads="",writes="y"} 1`) {
		t.Error("the stages are not just those that the credential may read")
	}
	manual, err := os.ReadFile("../docs/monitoring.md")
	check(t, err)
	documented, served := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(dfnode_\\w+)` \\| (\\w+) \\|([^|]*)\\|").FindAllStringSubmatch(string(manual), -1) {
		documented[row[1]] = row[2] + " " + strings.NewReplacer("`", "", " ", "").Replace(row[3])
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	check(t, err)
	for name, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		served[name] = strings.ToLower(family.GetType().String()) + " " + strings.Join(labels, ",")
	}
	maps.DeleteFunc(served, func(name, _ string) bool {
		return strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_")
	})
	if diff := cmp.Diff(documented, served); diff != "" {
		t.Errorf("the metrics (+) differ from the manual (-):\n%s", diff)
	}
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	check(t, err)
	if problems = slices.DeleteFunc(problems, func(p promlint.Problem) bool { return served[p.Metric] == "" }); len(problems) > 0 {
		t.Errorf("the names break Prometheus's conventions: %v", problems)
	}
}

func TestProfilesAreServedWhenAskedFor(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1, func(config *cluster.Config) { config.Pprof = true })
	if status, body := fetch(t, c.Endpoints()[0], "/debug/pprof/goroutine?debug=1"); status != http.StatusOK || !strings.Contains(body, "hashicorp/raft") {
		t.Errorf("status %d: %.200s", status, body)
	}
}

// commitSteps gives a job a recovery and a straggler.
func commitSteps(t *testing.T, job *client.Job) {
	for _, steps := range []int64{1, 8} {
		task, err := job.Join(t.Context(), client.TaskSpec{Name: "a"}, client.JobSpec{MinSize: 1, LivenessTimeout: time.Hour})
		check(t, err)
		roster, err := job.Roster(t.Context(), 0)
		check(t, err)
		for number := range steps {
			_, err := job.SyncPoint(roster.Generation, "step").Commit(t.Context(), task.Name(), client.StepTimes{Number: number, Slowest: time.Hour, SecondSlowest: 1})
			check(t, err)
		}
	}
}
