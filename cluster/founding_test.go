package cluster

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/dfnode/dfnode/cluster/members"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

func TestFoundsOnceAndRestarts(t *testing.T) {
	t.Parallel()
	nodes := startRig(t, 3)
	nodes.write(20, 50)
	clusterID := nodes[0].Peers.Status(t.Context()).ClusterID
	nodes.down()
	nodes.up()
	nodes.awaitEqual(20)
	for _, n := range nodes {
		if got := n.Peers.Status(t.Context()).ClusterID; got != clusterID || n.logged("founded the cluster") != 1 {
			t.Errorf("%s is of cluster %q, want %q, founded once", n.conf.Name, got, clusterID)
		}
	}
}

func TestClusterOfOne(t *testing.T) {
	t.Parallel()
	nodes := rig{newRigNode(t, "solo")}
	nodes[0].conf.ElectionTimeout = 10 * rigPatience // it must not wait for one
	nodes.up()
	nodes.write(3, 50)
	nodes.down()
	nodes.up()
	nodes.awaitEqual(3)
}

func TestFoundsThroughOneSeed(t *testing.T) {
	t.Parallel()
	nodes := newRig(t, 3, func(c *Config) { c.Join = c.Join[:1] })
	nodes.up()
	nodes.awaitVoters()
}

func TestSurplusNodesJoin(t *testing.T) {
	t.Parallel()
	startRig(t, 5, func(c *Config) { c.Expect = 3 })
}

func TestFoundingWaitsAndSaysWhy(t *testing.T) {
	t.Parallel()
	for cause, prepare := range map[string]func(rig) rig{
		"3 nodes to found the cluster; so far: n1, n2": func(r rig) rig { return r[:2] },
		"a majority of the nodes to join":              func(r rig) rig { r[0].conf.Expect = 1; return r[:1] },
		"this node expects 3 and n3 expects 2":         func(r rig) rig { r[2].conf.Expect = 2; return r },
		"distinct names":                               func(r rig) rig { r[2].conf.Name = "n2"; return r },
		"a cluster to join":                            func(r rig) rig { r[0].conf.Expect = 0; return r[:2] },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			nodes := prepare(newRig(t, 3))
			for _, n := range slices.Backward(nodes) {
				n.up()
			}
			nodes[0].awaitLog(cause)
			status := nodes[0].Peers.Status(t.Context())
			if status.ClusterID != "" || status.Leader != "" || len(status.Members) != len(nodes) {
				t.Errorf("status is %+v, want %d nodes and no cluster", status, len(nodes))
			}
		})
	}
}

// The directories are left as crashes at each step of founding would leave them.
func TestFoundingResumes(t *testing.T) {
	t.Parallel()
	for _, steps := range [][3]string{
		{"recorded", "fresh", "fresh"},
		{"recorded", "recorded", "wiped"},
		{"entered", "recorded", "recorded"},
		{"entered", "recorded", "wiped"},
		{"term only", "term only", "wiped"},
	} {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			t.Parallel()
			nodes := newRig(t, 3)
			var dirs []*storage.Dir
			var founders []string
			for _, n := range nodes {
				dir, err := storage.Open(n.conf.DataDir, n.conf.Name, slog.New(slog.DiscardHandler), func(error) {})
				noError(t, err)
				dirs, founders = append(dirs, dir), append(founders, dir.Identity().ID)
			}
			for i, dir := range dirs {
				identity := dir.Identity()
				switch steps[i] {
				case "term only":
					noError(t, dir.Log.SetUint64([]byte("CurrentTerm"), 1))
					fallthrough
				case "entered":
					identity.ClusterID = members.ClusterIDOf(founders)
					fallthrough
				case "recorded":
					identity.Founders = founders
				}
				noError(t, dir.SetIdentity(identity))
				noError(t, dir.Close())
				if steps[i] == "wiped" {
					nodes[i].wipe()
				}
			}
			nodes.up()
			nodes.awaitVoters()
		})
	}
}
