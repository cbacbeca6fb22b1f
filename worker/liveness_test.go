package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/rpc/dial"
	"github.com/dfnode/dfnode/internal/testing/testbuffer"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
	"github.com/dfnode/dfnode/internal/testing/testport"
	"github.com/dfnode/dfnode/worker"
)

// brief is a liveness timeout that keeps tests short, and leaves a busy machine time for a heartbeat.
const brief = 4 * time.Second

func heartbeatsOnly(config *worker.Config) { config.HeartbeatsOnly = true }

func connect(t testing.TB, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, dial.Options()...)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func describe(t testing.TB, job *client.Job, name string) client.TaskInfo {
	t.Helper()
	for task, err := range job.Tasks(testcluster.Context(t)) {
		if check(t, err); task.Name == name {
			return task
		}
	}
	t.Fatalf("the job has no task %q", name)
	return client.TaskInfo{}
}

func evictions(t testing.TB, job *client.Job) (all []string) {
	t.Helper()
	events, err := job.Events(testcluster.Context(t))
	check(t, err)
	for _, event := range events {
		if event.Kind == client.JobEventTaskEvicted {
			all = append(all, event.Task+" by "+event.Accuser)
		}
	}
	return all
}

func awaitEvictions(t *testing.T, job *client.Job, want ...string) {
	t.Helper()
	testcluster.Until(t, "the evictions", func() bool { return len(evictions(t, job)) >= len(want) })
	if got := evictions(t, job); !slices.Equal(got, want) {
		t.Fatalf("evicted: %q, want %q", got, want)
	}
}

// outlast returns once a task that was never alive has been evicted, and checks that no other has.
func outlast(t *testing.T, job *client.Job) {
	t.Helper()
	_, err := job.Join(testcluster.Context(t), client.TaskSpec{Name: "witness"}, client.JobSpec{})
	check(t, err)
	awaitEvictions(t, job, "witness by heartbeat")
}

// awaitGossip looks only at first answers, since a later heartbeat would displace the task's own.
func awaitGossip(t testing.TB, c *client.Client, task *worker.Task) {
	remote := task.Job().Task(task.Name(), describe(t, task.Job(), task.Name()).Incarnation)
	testcluster.Until(t, "gossip watches "+task.Name(), func() bool {
		for beat := range c.Heartbeats(t.Context(), remote) {
			return beat.Gossiping
		}
		return false
	})
}

// link forwards TCP connections while it is up, and refuses them otherwise.
type link struct {
	t        *testing.T
	from, to string
	down     func()
}

func newLink(t *testing.T, to string) *link {
	l := &link{t: t, from: fmt.Sprint("127.0.0.1:", testport.Block(t, 1)), to: to}
	l.up()
	return l
}

func (l *link) up() {
	listener, err := net.Listen("tcp", l.from)
	check(l.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	l.down = func() {
		_ = listener.Close()
		cancel()
	}
	l.t.Cleanup(l.down)
	pipe := func(into, from net.Conn) {
		context.AfterFunc(ctx, func() { _ = into.Close() })
		_, _ = io.Copy(into, from)
		_ = into.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", l.to); err == nil {
				go pipe(near, far)
				go pipe(far, near)
			} else {
				_ = near.Close()
			}
		}
	}()
}

type logText struct{ testbuffer.Buffer }

func (l *logText) await(t *testing.T, phrase string) {
	testcluster.Until(t, "the log says "+phrase, func() bool {
		return strings.Contains(l.String(), phrase)
	})
}

func TestAFirewallThatRejectsALiveTasksPortOnlyDrawsAWarning(t *testing.T) {
	_, _, c := start(t, 1)
	var log logText
	firewall := newLink(t, fmt.Sprint("127.0.0.1:", testport.Block(t, 1)))
	task := join(t, c, "a", client.JobSpec{MinSize: 1}, func(config *worker.Config) {
		config.GossipListen, config.GossipAdvertise, config.Logger = firewall.to, firewall.from, slog.New(slog.NewTextHandler(&log, nil))
	})
	awaitGossip(t, c, task)
	firewall.down()
	log.await(t, "heartbeats take over")
	outlast(t, task.Job())
}

func TestAGossipPortThatIsTakenOnlyDrawsAWarning(t *testing.T) {
	_, cluster, c := start(t, 1)
	var log logText
	task := join(t, c, "a", client.JobSpec{MinSize: 1, LivenessTimeout: brief}, func(config *worker.Config) {
		config.GossipListen, config.Logger = cluster.Endpoints()[0], slog.New(slog.NewTextHandler(&log, nil))
	})
	log.await(t, "heartbeats take over")
	outlast(t, task.Job())
}

// https://github.com/marin-community/marin/issues/7430
func TestACutConnectionIsNoDeathAndItsWaitResumes(t *testing.T) {
	ctx, cluster, c := start(t, 1)
	cable := newLink(t, cluster.Endpoints()[0])
	distant, err := client.New([]string{cable.from})
	check(t, err)
	t.Cleanup(func() { _ = distant.Close() })
	spec := client.JobSpec{MinSize: 2, LivenessTimeout: brief}
	a, b := join(t, distant, "a", spec), join(t, c, "b", spec)
	cut, other := next(t, a), next(t, b)
	released := make(chan error, 1)
	go func() { released <- second(cut.Sync(ctx, "step")) }()
	testcluster.Until(t, "a waits", func() bool { return len(describe(t, b.Job(), "a").WaitingAt) > 0 })
	cable.down()
	outlast(t, b.Job())
	cable.up()
	check(t, errors.Join(second(other.Sync(ctx, "step")), <-released, cut.Context().Err()))
}

// https://github.com/hashicorp/consul/issues/2430
func TestATaskCannotLiveOffAnothersGossipPortNorHarmIt(t *testing.T) {
	ctx, _, c := start(t, 1)
	healthy, departed := join(t, c, "a", client.JobSpec{MinSize: 1}), join(t, c, "b", client.JobSpec{})
	impostor := client.TaskSpec{
		Name: "impostor", GossipAddress: describe(t, healthy.Job(), "a").GossipAddress, GossipName: describe(t, healthy.Job(), "b").GossipName,
	}
	check(t, departed.Close())
	_, err := healthy.Job().Join(ctx, impostor, client.JobSpec{})
	check(t, err)
	awaitEvictions(t, healthy.Job(), "impostor by direct check")
	if reason := describe(t, healthy.Job(), "impostor").Reason; !strings.Contains(reason, "another process") {
		t.Fatalf("the reason is %q", reason)
	}
}

// https://github.com/etcd-io/etcd/issues/9395
func TestRepeatedElectionsKeepTheLivingAndNotTheDead(t *testing.T) {
	ctx, cluster, c := start(t, 3)
	spec := client.JobSpec{MinSize: 2, LivenessTimeout: brief}
	gossiping, _ := join(t, c, "a", spec), join(t, c, "b", spec, heartbeatsOnly)
	_, err := gossiping.Job().Join(ctx, client.TaskSpec{Name: "dead"}, spec)
	check(t, err)
	nodes, terms := pb.NewClusterServiceClient(connect(t, cluster.Endpoints()[0])), 0
	testcluster.Until(t, "an eviction", func() bool {
		time.Sleep(brief / 20) // the length of a term
		if _, err := nodes.TransferLeader(ctx, &pb.TransferLeaderRequest{}); err == nil {
			terms++
		}
		return len(evictions(t, gossiping.Job())) > 0
	})
	if got := evictions(t, gossiping.Job()); len(got) != 1 || !strings.HasPrefix(got[0], "dead by") || terms < 2 {
		t.Fatalf("after %d terms, evicted: %q", terms, got)
	}
}

func TestAPlainHeartbeatThroughAFollowerCoversManyTasks(t *testing.T) {
	ctx, cluster, c := start(t, 3)
	job := c.Job("j")
	service := pb.NewLivenessServiceClient(connect(t, cluster.Endpoints()[(cluster.Leader()+1)%3]))
	request := &pb.HeartbeatRequest{Hold: true}
	for _, name := range []string{"a", "b", "silent"} {
		task, err := job.Join(ctx, client.TaskSpec{Name: name}, client.JobSpec{MinSize: 2, LivenessTimeout: brief})
		check(t, err)
		request.Tasks = append(request.Tasks, &pb.TaskID{Job: "j", Name: name, Incarnation: task.Incarnation()})
	}
	for len(evictions(t, job)) == 0 {
		response, err := service.Heartbeat(ctx, &pb.HeartbeatRequest{Tasks: request.Tasks[:2], Hold: true})
		if check(t, err); len(response.Gone) > 0 || response.Interval.AsDuration() != brief/10 {
			t.Fatalf("got %v", response)
		}
	}
	response, err := service.Heartbeat(ctx, request)
	if check(t, err); len(response.Gone) != 1 || response.Gone[0].Name != "silent" {
		t.Fatalf("got %v", response)
	}
}

func TestHeartbeatsTouchNoLogAndEndWithTheLastTask(t *testing.T) {
	ctx, _, c := start(t, 1)
	task, err := c.Job("j").Join(ctx, client.TaskSpec{Name: "a"}, client.JobSpec{MinSize: 1, LivenessTimeout: time.Minute})
	check(t, err)
	const beats = 500
	before, _ := c.Status(ctx)
	for range beats {
		for _, err := range c.Heartbeats(ctx, task) {
			check(t, err)
			break
		}
	}
	after, _ := c.Status(ctx)
	if entries := after.Nodes[0].AppliedIndex - before.Nodes[0].AppliedIndex; entries > beats/5 {
		t.Errorf("%d heartbeats took %d entries", beats, entries)
	}
	var last client.Heartbeat
	for beat, err := range c.Heartbeats(ctx, task) {
		check(t, errors.Join(err, task.Leave(ctx)))
		last = beat
	}
	if !slices.Equal(last.Gone, []*client.Task{task}) {
		t.Fatalf("the last answer is %v", last)
	}
}
