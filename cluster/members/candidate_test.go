package members

import (
	"testing"

	"github.com/dfnode/dfnode/cluster/peerpb"
	"github.com/dfnode/dfnode/cluster/replog/storage"
)

func TestWhoIsTheBestCandidate(t *testing.T) {
	voter := func(id string, lastIndex uint64, leaderless bool) *description {
		return &description{Node: &peerpb.Peer{Id: id}, LastIndex: lastIndex, Leaderless: leaderless}
	}
	ofTerm := func(term uint64, d *description) *description { d.LastTerm = term; return d }
	c, d := voter("c", 9, true), voter("d", 8, true)
	for name, test := range map[string]struct {
		others        []*description
		patient, want bool
	}{
		"first of a majority":           {[]*description{c, d}, true, true},
		"a shorter log of a later term": {[]*description{c, d, ofTerm(6, voter("e", 7, true))}, false, false},
		"a longer log of an older term": {[]*description{c, d, ofTerm(4, voter("a", 20, true))}, false, true},
		"a longer log of the same term": {[]*description{c, d, ofTerm(5, voter("e", 10, true))}, false, false},
		"in a minority":                 {[]*description{c, voter("d", 8, false)}, false, false},
		"another has a longer log":      {[]*description{c, d, voter("e", 10, true)}, false, false},
		"another has an earlier name":   {[]*description{c, d, voter("a", 9, true)}, false, false},
		"another's log may grow":        {[]*description{c, d, voter("e", 9, false)}, true, false},
		"that one has had its time":     {[]*description{c, d, voter("e", 9, false)}, false, true},
	} {
		if got := isBestCandidate("b", storage.Position{Term: 5, Index: 9}, test.others, 5, test.patient); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
