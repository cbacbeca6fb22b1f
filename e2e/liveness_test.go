//go:build unix

package e2e

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dfnode/dfnode/client"
	"github.com/dfnode/dfnode/internal/localcluster"
	"github.com/dfnode/dfnode/internal/testing/scratch"
	"github.com/dfnode/dfnode/internal/testing/testcluster"
)

// awaitGossip looks only at first answers, since a later heartbeat would displace the task's own.
func awaitGossip(t testing.TB, c *client.Client, task *client.Task) {
	testcluster.Until(t, "gossip watches "+task.Name(), func() bool {
		for beat := range c.Heartbeats(t.Context(), task) {
			return beat.Gossiping
		}
		return false
	})
}

// The sockets of a frozen task stay open, so no direct check is refused.
func TestMemberlistIsWhatNoticesAFrozenTask(t *testing.T) {
	t.Parallel()
	cluster := scratch.ForTest(t, 1)
	j := user{t: t}.at(cluster.Endpoints()...).launchedJob("--size=1:2")
	survivor, frozen := j.launch("a", untilReleased), j.launch("b", untilReleased)
	pid := frozen.up(1)["pid"]
	awaitGossip(t, cluster.Client(t), j.Task("b", j.task("b").Incarnation))
	frozen.signal(syscall.SIGSTOP)
	until(t, "the eviction", func() bool { return j.evictions() != "" })
	equal(t, j.evictions(), "b by gossip")
	contains(t, j.task("b").Reason, "memberlist declared it dead")
	contains(t, frozen.signal(syscall.SIGCONT).exits(5).stderr.String(), "memberlist declared it dead")
	equal(t, syscall.Kill(pid, 0), error(syscall.ESRCH))
	j.succeeds(survivor)
}

func TestHeartbeatsNoticeAFrozenTaskThatDoesNotGossip(t *testing.T) {
	j := newUser(t).launchedJob("--size=1", "--no-gossip", "--liveness-timeout=4s")
	frozen := j.launch("a", untilReleased)
	frozen.up(1)
	frozen.signal(syscall.SIGSTOP)
	until(t, "the eviction", func() bool { return j.evictions() != "" })
	equal(t, j.evictions(), "a by heartbeat")
	contains(t, j.task("a").Reason, "liveness timeout is 4s")
}

// https://github.com/etcd-io/etcd/issues/15247
func TestNoOutageOfTheClusterEvictsALiveTask(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Second
	for name, outage := range map[string]func(*scratch.Cluster, *localcluster.Node) error{
		"a frozen leader": func(_ *scratch.Cluster, leader *localcluster.Node) error {
			err := leader.Pause()
			time.Sleep(timeout + time.Second)
			return errors.Join(err, leader.Resume())
		},
		"a lost quorum": func(c *scratch.Cluster, leader *localcluster.Node) (err error) {
			followers := slices.DeleteFunc(slices.Clone(c.Nodes), func(node *localcluster.Node) bool { return node == leader })
			followers[0].Kill()
			followers[1].Kill()
			time.Sleep(timeout + time.Second)
			return followers[0].Start()
		},
		"a power cut": func(c *scratch.Cluster, _ *localcluster.Node) error {
			c.Kill()
			time.Sleep(timeout + time.Second)
			return errors.Join(c.Nodes[0].Start(), c.Nodes[1].Start(), c.Nodes[2].Start())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := scratch.ForTest(t, 3)
			j := user{t: t}.at(cluster.Endpoints()...).launchedJob("--size=2", "--liveness-timeout="+timeout.String())
			gossiping, beating := j.launch("a", untilReleased), j.launch("b", untilReleased, "--no-gossip")
			witness := j.launch("witness", untilReleased, "--no-gossip")
			_, _ = gossiping.up(1), beating.up(1)
			leader, err := cluster.Leader(t.Context())
			if err == nil {
				err = outage(cluster, leader)
			}
			if err != nil {
				t.Fatal(err)
			}
			// Once this one is evicted, the others have had longer to be.
			witness.signal(os.Kill)
			until(t, "an eviction", func() bool { return j.evictions() != "" })
			contains(t, j.evictions(), "witness by")
			j.succeeds(gossiping, beating)
			equal(t, len(j.events("formed")), 1)
		})
	}
}
