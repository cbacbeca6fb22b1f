package members

import (
	"maps"
	"slices"

	"github.com/dfnode/dfnode/cluster/peerpb"
)

// survey holds the answers of one round of discovery.
type survey struct {
	nodes []*description // one for each node that answered, this one included, by ID
	seeds []*description // one for each Config.Join address; nil if it was silent
}

func newSurvey(seeds []string, answers map[string]*description) survey {
	var s survey
	for _, address := range seeds {
		s.seeds = append(s.seeds, answers[address])
	}
	byID := map[string]*description{}
	for _, answer := range answers {
		byID[answer.GetNode().GetId()] = answer
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		s.nodes = append(s.nodes, byID[id])
	}
	return s
}

func (s survey) seedsAnswering() (n int) {
	for _, seed := range s.seeds {
		if seed != nil {
			n++
		}
	}
	return n
}

func countByCluster(nodes []*description) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		if id := node.GetClusterId(); id != "" {
			counts[id]++
		}
	}
	return counts
}

// clusterOfMostSeeds returns the cluster that a majority of the seeds belong to, or "".
func (s survey) clusterOfMostSeeds() string {
	for id, count := range countByCluster(s.seeds) {
		if 2*count > len(s.seeds) {
			return id
		}
	}
	return ""
}

// leaderOf returns the node that claims to lead a cluster in the highest term, or nil.
func (s survey) leaderOf(clusterID string) *peerpb.Peer {
	var leader *description
	for _, node := range s.nodes {
		if node.GetClusterId() == clusterID && node.GetLeaderId() == node.GetNode().GetId() && node.GetTerm() >= leader.GetTerm() {
			leader = node
		}
	}
	return leader.GetNode()
}
