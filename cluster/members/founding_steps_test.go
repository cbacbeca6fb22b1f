package members

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// Nodes act on partial and outdated surveys, and one is wiped along the way.
func TestFoundingYieldsOneCluster(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		const expect = 3
		nodes := make([]storage.Identity, expect+rng.IntN(3*expect))
		surveys := make([]map[string]*description, len(nodes))
		var seeds []string
		for i := range nodes {
			nodes[i].ID, surveys[i] = fmt.Sprintf("n%d@first", i), map[string]*description{}
			seeds = append(seeds, fmt.Sprint(i))
		}
		ask := func(i, j int) {
			n := nodes[j]
			surveys[i][seeds[j]] = &description{Node: &peerpb.Peer{Id: n.ID}, ClusterId: n.ClusterID, Founders: n.Founders, Expect: expect, LeaderId: n.ID}
		}
		act := func(i int) {
			ask(i, i)
			if nodes[i].ClusterID == "" {
				if step := nextFoundingStep(nodes[i], expect, newSurvey(seeds, surveys[i])); step.founders != nil {
					nodes[i].ClusterID, nodes[i].Founders = step.clusterID, step.founders
				}
			}
			clear(surveys[i])
		}
		wipeAt := rng.IntN(200)
		for turn := range 20 * len(nodes) * len(nodes) {
			switch i := rng.IntN(len(nodes)); {
			case turn == wipeAt:
				nodes[i] = storage.Identity{ID: fmt.Sprintf("n%d@second", i)}
				clear(surveys[i])
			case rng.IntN(len(nodes)+1) == 0:
				act(i)
			default:
				// In every other run, two groups of founders are cut off from each other, and both hear the other nodes.
				if j := rng.IntN(len(nodes)); seed%2 == 0 || i/expect == j/expect || j >= 2*expect {
					ask(i, j)
				}
			}
		}
		for turn := range 8 * len(nodes) { // the network heals
			for j := range nodes {
				ask(turn%len(nodes), j)
			}
			act(turn % len(nodes))
		}
		clusters := map[string]bool{}
		for _, n := range nodes {
			clusters[n.ClusterID] = true
		}
		if len(clusters) != 1 || clusters[""] {
			t.Fatalf("seed %d: clusters %q from %+v", seed, slices.Collect(maps.Keys(clusters)), nodes)
		}
	}
}
