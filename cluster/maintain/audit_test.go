package maintain

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/dfnode/dfnode/cluster/peerpb"
)

func TestVerdictsOfAnAudit(t *testing.T) {
	voters := []raft.Server{{ID: "a"}, {ID: "b"}, {ID: "c"}}
	at := func(id string, applied, index uint64, hash string) *peerpb.DescribeResponse {
		return &peerpb.DescribeResponse{Node: &peerpb.Peer{Id: id}, AppliedIndex: applied, Digest: &peerpb.Digest{Index: index, Hash: hash}}
	}
	own := at("a", 9, 9, "x")
	for name, c := range map[string]struct {
		others []*peerpb.DescribeResponse
		want   verdict
	}{
		"alone":                    {nil, undecided},
		"in the majority":          {[]*peerpb.DescribeResponse{at("b", 9, 9, "x"), at("c", 9, 9, "y")}, agreed},
		"in the minority":          {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("c", 9, 9, "y")}, outvoted},
		"one against one":          {[]*peerpb.DescribeResponse{at("b", 9, 9, "y")}, disputed},
		"the third still hashes":   {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("c", 12, 9, "")}, undecided},
		"the third is behind":      {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("c", 5, 4, "z")}, undecided},
		"the third is ahead":       {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("c", 12, 11, "z")}, undecided},
		"the third got a snapshot": {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("c", 12, 0, "")}, disputed},
		"a non-voter has no say":   {[]*peerpb.DescribeResponse{at("b", 9, 9, "y"), at("d", 9, 9, "y")}, disputed},
	} {
		if got := judge(own.Digest, append(c.others, own), voters, false); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}

	var silent silences
	two := []*peerpb.DescribeResponse{own, at("b", 9, 9, "y")}
	for range 2 { // an answer starts the count again
		for round := 1; round <= excusedSilences+1; round++ {
			if got := judge(own.Digest, two, voters, silent.note(two, voters)); (got == disputed) != (round > excusedSilences) {
				t.Errorf("after %d silences of the third: got %d", round, got)
			}
		}
		silent.note(append(two, at("c", 9, 9, "x")), voters)
	}
}
