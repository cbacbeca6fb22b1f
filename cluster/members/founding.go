package members

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dfnode/dfnode/cluster/replog/storage"
)

// Founding has two steps. A fresh node durably records a list of founders, and
// founds the cluster once it sees every one of them holding that same list.
//
// Another node may found at any moment on the strength of a record it has seen,
// so a record changes in two ways only:
//   - A founder that was wiped is replaced by its namesake. The new list needs
//     all the other founders again, and one that has founded never agrees.
//   - The list gives way to a lower one that one of its own founders holds.
//     Records only go down, so that founder will never complete it. This settles
//     rival lists when more nodes start than are expected.

// foundingStep is what a node without a cluster does next: enter clusterID if
// that is set, or else record founders if that is set, or else wait.
type foundingStep struct {
	clusterID  string
	founders   []string
	waitingFor string
}

func awaiting(format string, args ...any) foundingStep {
	return foundingStep{waitingFor: fmt.Sprintf(format, args...)}
}

// ClusterIDOf returns the ID that every founder arrives at by itself.
func ClusterIDOf(founders []string) string {
	sum := sha256.Sum256([]byte(strings.Join(founders, "\n")))
	return hex.EncodeToString(sum[:8])
}

func namesOf(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = storage.NameOf(id)
	}
	return names
}

// lowerList orders lists by their names, which a wipe does not change.
func lowerList(a, b []string) bool { return slices.Compare(namesOf(a), namesOf(b)) < 0 }

func nextFoundingStep(self storage.Identity, expect int, s survey) foundingStep {
	if len(countByCluster(s.nodes)) > 0 {
		return stepIntoExisting(self, s)
	}
	if expect == 0 {
		return awaiting("a cluster to join; to found one, say how many nodes to expect")
	}
	if 2*s.seedsAnswering() <= len(s.seeds) && len(s.seeds) > 0 {
		return awaiting("a majority of the nodes to join: %d of %d answer", s.seedsAnswering(), len(s.seeds))
	}
	// Each node proposes the lowest names that it sees. Two such lists share a founder, and so cannot both
	// complete, as long as neither node has missed a whole list's worth.
	if silent := len(s.seeds) - s.seedsAnswering(); silent >= expect {
		return awaiting("more of the nodes to join: %d are silent, enough to found a second cluster", silent)
	}
	fresh := map[string]*description{}
	for _, node := range s.nodes {
		name := storage.NameOf(node.GetNode().GetId())
		if twin := fresh[name]; twin != nil {
			return awaiting("distinct names: the nodes at %s and %s are both called %q",
				twin.GetNode().GetClientAddress(), node.GetNode().GetClientAddress(), name)
		}
		if theirs := int(node.GetExpect()); theirs == expect {
			fresh[name] = node
		} else if theirs != 0 {
			return awaiting("agreement on the number of founders: this node expects %d and %s expects %d", expect, name, theirs)
		}
	}
	list := chooseFounders(self.Founders, expect, fresh)
	if list == nil {
		return awaiting("%d nodes to found the cluster; so far: %s", expect, strings.Join(slices.Sorted(maps.Keys(fresh)), ", "))
	}
	if !slices.Equal(list, self.Founders) {
		return foundingStep{founders: list}
	}
	for _, name := range namesOf(list) {
		if !slices.Equal(fresh[name].GetFounders(), list) {
			return awaiting("%s to agree on the founders %s", name, strings.Join(namesOf(list), ", "))
		}
	}
	if !slices.Contains(list, self.ID) || hasLowerRival(list, fresh) {
		return awaiting("other nodes to found the cluster")
	}
	return foundingStep{clusterID: ClusterIDOf(list), founders: list}
}

// hasLowerRival reports whether a node holds a lower list that could complete beside this one.
func hasLowerRival(list []string, fresh map[string]*description) bool {
	names := namesOf(list)
	for _, node := range fresh {
		rival := node.GetFounders()
		overlaps := slices.ContainsFunc(namesOf(rival), func(name string) bool { return slices.Contains(names, name) })
		if len(rival) == len(list) && !overlaps && lowerList(rival, list) {
			return true
		}
	}
	return false
}

// chooseFounders returns the list that a node should hold, or nil if there is none yet.
func chooseFounders(recorded []string, expect int, fresh map[string]*description) []string {
	// A list of another length is from a start with another Expect.
	voices := slices.Collect(maps.Values(fresh))
	if len(recorded) == expect {
		voices = []*description{{Founders: recorded}}
		for _, name := range namesOf(recorded) {
			voices = append(voices, fresh[name])
		}
	}
	list := slices.Clone(lowestRecorded(expect, voices))
	if list == nil && len(fresh) >= expect {
		list = slices.Sorted(maps.Keys(fresh))[:expect]
	}
	for i, name := range namesOf(list) {
		if node := fresh[name]; node != nil {
			list[i] = node.GetNode().GetId()
		}
	}
	return list
}

// lowestRecorded prefers the earliest of equal lists.
func lowestRecorded(expect int, nodes []*description) (lowest []string) {
	for _, node := range nodes {
		if list := node.GetFounders(); len(list) == expect && (lowest == nil || lowerList(list, lowest)) {
			lowest = list
		}
	}
	return lowest
}

// stepIntoExisting never founds: a node that sees a cluster may have been a member before a wipe.
func stepIntoExisting(self storage.Identity, s survey) foundingStep {
	for _, node := range s.nodes {
		if node.GetClusterId() != "" && slices.Contains(node.GetFounders(), self.ID) {
			return foundingStep{clusterID: node.GetClusterId(), founders: node.GetFounders()}
		}
	}
	counts := countByCluster(s.seeds)
	if len(counts) == 0 {
		counts = countByCluster(s.nodes)
	}
	ids := slices.Sorted(maps.Keys(counts))
	chosen := s.clusterOfMostSeeds()
	if len(ids) == 1 {
		chosen = ids[0]
	} else if chosen == "" {
		return awaiting("the nodes to join to be of one cluster; they are of %s", strings.Join(ids, " and "))
	}
	// Entering is for good, so a stray node of a dead cluster must not be enough.
	for _, node := range s.nodes {
		if node.GetClusterId() == chosen && node.GetLeaderId() != "" {
			return foundingStep{clusterID: chosen, founders: node.GetFounders()}
		}
	}
	return awaiting("cluster %s to have a leader, which needs a majority of its voters", chosen)
}
