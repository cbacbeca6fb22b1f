package statuspage_test

import (
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/cluster"
	"github.com/dfnode/dfnode/internal/security/access"
	"github.com/dfnode/dfnode/internal/security/pki"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/tensor"
)

// hostile would run, load, break out of its place, or turn its line around, were it not kept as text.
const hostile = `"'></a></table><script>pwned=1</script><img src=x onerror="pwned=1">{{.}}&amp;&rank=1#` + "\u202egnp.exe"

// hostileShown is how the page must spell it.
var hostileShown = strings.ReplaceAll(hostile, "\u202e", `\u202e`)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene puts a cluster into the states that the page must explain. Its waits last until the test ends.
type scene struct {
	*client.Client
	t       testing.TB
	ctx     context.Context
	waiting sync.WaitGroup
}

func newScene(t testing.TB, c *client.Client) *scene {
	ctx, cancel := context.WithCancel(context.Background())
	s := &scene{Client: c, t: t, ctx: ctx}
	t.Cleanup(func() {
		cancel()
		s.waiting.Wait()
	})
	return s
}

func taskName(rank int) string { return fmt.Sprint("worker-", rank) }

// join brings the first ranks into a job. They send no heartbeats, so the job is slow to suspect them.
func (s *scene) join(name string, size, ranks int, task func(rank int) string) (generation uint64) {
	job := s.Job(name)
	var joins errgroup.Group
	for rank := range ranks {
		joins.Go(func() error {
			spec := client.TaskSpec{Name: task(rank), Rank: &rank, Host: "host-" + task(rank/8), Addresses: []string{task(rank)}}
			_, err := job.Join(s.ctx, spec, client.JobSpec{MinSize: size, LivenessTimeout: time.Hour, MaxRestarts: 3})
			return err
		})
	}
	check(s.t, joins.Wait())
	info, err := job.Info(s.ctx)
	check(s.t, err)
	return info.Generation
}

// stuckJob has all ranks wait at "step", but for one that is late and one that waits at "checkpoint".
func (s *scene) stuckJob(name string, size, late, astray int) (arriveLate func()) {
	job, generation := s.Job(name), s.join(name, size, size, taskName)
	arrive := func(point string, rank int) {
		s.waiting.Go(func() { _, _ = job.SyncPoint(generation, point).Arrive(s.ctx, taskName(rank)) })
	}
	for rank := range size {
		if rank == astray {
			arrive("checkpoint", rank)
		} else if rank != late {
			arrive("step", rank)
		}
	}
	return func() { arrive("step", late) }
}

// starvedBarrier has a take wait for more tuples than are ready, beside a key that lacks component 1.
func (s *scene) starvedBarrier(name, key string, ready int) {
	spec := tensor.Spec{DType: tensor.Int64}
	b, err := s.CreateBarrier(s.ctx, name, []tensor.Spec{spec, spec}, client.WithCapacity(64))
	check(s.t, err)
	keys, values := []string{key}, []tensor.Tensor{tensor.Scalar[int64](0)}
	for i := range ready {
		keys, values = append(keys, fmt.Sprint(i)), append(values, values[0])
	}
	check(s.t, b.Insert(s.ctx, 0, keys, values))
	check(s.t, b.Insert(s.ctx, 1, keys[1:], values[1:]))
	s.waiting.Go(func() { _, _ = b.Take(s.ctx, ready+1) })
}

func (s *scene) contestedLock(name, holder, waiter string) {
	_, err := s.AcquireLock(s.ctx, []string{name}, time.Hour, client.WithHolder(holder))
	check(s.t, err)
	s.waiting.Go(func() { _, _ = s.AcquireLock(s.ctx, []string{name}, time.Hour, client.WithHolder(waiter)) })
}

func (s *scene) variable(name string, value tensor.Tensor) {
	_, err := s.Variable(name).Assign(s.ctx, value)
	check(s.t, err)
}

func (s *scene) list(name string) {
	l, err := s.ReserveList(s.ctx, name, client.ListSpec{Element: tensor.Spec{DType: tensor.Int64}, Capacity: 8})
	check(s.t, err)
	_, err = l.Push(s.ctx, tensor.Scalar[int64](1), tensor.Scalar[int64](2), tensor.Scalar[int64](3))
	check(s.t, err)
}

// runningGraph starts a step of six nodes, of which two are completed and one is claimed by a worker.
func (s *scene) runningGraph(name, function, node, worker string) {
	nodes := []client.GraphNode{{Name: "sum"}}
	for i := range 5 {
		nodes = append(nodes, client.GraphNode{Name: fmt.Sprint(node, i)})
		nodes[0].Inputs = append(nodes[0].Inputs, fmt.Sprint(node, i))
	}
	check(s.t, s.AddFunction(s.ctx, function, nodes))
	step, err := s.StartStep(s.ctx, name, function, client.GraphOptions{})
	check(s.t, err)
	for i := range 3 {
		claim, err := step.Claim(s.ctx, client.ClaimOptions{Worker: worker, Lease: time.Hour})
		if check(s.t, err); i < 2 {
			check(s.t, claim.Complete(s.ctx, client.GraphResult{}))
		}
	}
}

// oneOfEach makes an object of every kind, with the name wherever a user's text may go.
func (s *scene) oneOfEach(name string) {
	task := func(rank int) string { return fmt.Sprint(name, rank) }
	job, generation := s.Job(name), s.join(name, 2, 2, task)
	s.waiting.Go(func() { _, _ = job.SyncPoint(generation, name).Arrive(s.ctx, task(0)) })
	s.waiting.Go(func() { _, _ = s.SyncPoint(name).Arrive(s.ctx, task(0), client.Among(task(0), task(1))) })
	s.starvedBarrier(name, name, 2)
	s.contestedLock(name+" lock", name, name)
	s.variable(name, tensor.Scalar(name))
	s.list(name)
	s.runningGraph(name, name, name, name)
}

// pageAddress returns the HOST:PORT of the page of the node at a client address.
func pageAddress(address string) string {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return net.JoinHostPort(host, strconv.Itoa(number+3))
}

// secured is a node with TLS, at which two teams have objects. Its credential "reader" is a token, and
// "certified" a certificate; both may read only the names of the team "vision/".
type secured struct {
	pki.Dir
	page  string // its URL
	scene *scene
}

func startSecured(t *testing.T) secured {
	c, reads := testcluster.StartSecure(t, 1, func(config *cluster.Config) { config.Pprof = true }), []string{access.RoleRead + "vision/"}
	c.Issue(t, pki.Request{Name: "operator", Roles: []string{access.RoleAdmin}, Token: true})
	c.Issue(t, pki.Request{Name: "reader", Roles: reads, Token: true})
	c.Issue(t, pki.Request{Name: "certified", Roles: reads})
	s := newScene(t, c.Client(t))
	for _, name := range []string{"a-secret", "vision/ours", "z-secret"} {
		s.oneOfEach(name)
	}
	return secured{c.PKI, "https://" + pageAddress(c.Endpoints()[0]) + "/", s}
}

// viewer fetches pages without a browser.
type viewer struct {
	t       testing.TB
	client  *http.Client
	prepare func(*http.Request)
}

func (v viewer) get(url string) (status int, body string) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(testcluster.Context(v.t), http.MethodGet, url, nil)
	check(v.t, err)
	if v.prepare != nil {
		v.prepare(request)
	}
	response, err := v.client.Do(request)
	check(v.t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	check(v.t, err)
	return response.StatusCode, string(read)
}

var (
	inlineTag = regexp.MustCompile(`</?(bdi|b|code)>`)
	otherTag  = regexp.MustCompile(`<[^>]*>`)
)

func textOf(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(otherTag.ReplaceAllString(inlineTag.ReplaceAllString(page, ""), " "))), " ")
}

// await returns the page once its text has all the phrases.
func (v viewer) await(url string, phrases ...string) (page string) {
	v.t.Helper()
	awaitPhrases(v.t, phrases, func() string {
		_, page = v.get(url)
		return textOf(page)
	})
	return page
}

func awaitPhrases(t testing.TB, phrases []string, read func() string) {
	t.Helper()
	for deadline := time.Now().Add(testcluster.Patience); ; time.Sleep(100 * time.Millisecond) {
		text, lacking := read(), []string(nil)
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				lacking = append(lacking, phrase)
			}
		}
		if lacking == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the page lacks %q:\n%.6000s", lacking, text)
		}
	}
}
