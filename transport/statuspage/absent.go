package statuspage

import (
	"fmt"
	"slices"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// namesInGroup is how many parties without a rank are named for each reason.
const namesInGroup = 8

// absence is the parties that are missing from a sync point for one reason.
type absence struct {
	Ranks []int64
	// Names are those of the parties without a rank, or that of the only party.
	Names     []string
	Unnamed   int64
	WaitingAt []string

	reason pb.Absence
	count  int64
}

// absences is who a sync point waits for.
type absences struct {
	Groups []*absence
	Others int64
}

// absencesAt groups the missing parties, and keeps the smallest groups: the few that are not like the
// rest are the likeliest cause.
func absencesAt(p *pb.SyncPoint, most int) absences {
	all, byReason := absences{Others: p.Parties - p.Arrived}, map[string]*absence{}
	for _, party := range p.Missing {
		key := fmt.Sprintf("%d %t %q", party.Absence, party.Rank == nil, party.WaitingAt)
		group := byReason[key]
		if group == nil {
			group = &absence{reason: party.Absence}
			if party.Absence != pb.Absence_ABSENCE_SUSPECTED && party.Absence != pb.Absence_ABSENCE_DEAD {
				group.WaitingAt = party.WaitingAt
			}
			byReason[key], all.Groups = group, append(all.Groups, group)
		}
		group.add(party)
	}
	slices.SortStableFunc(all.Groups, func(a, b *absence) int { return int(a.count - b.count) })
	all.Groups = all.Groups[:min(len(all.Groups), most)]
	for _, group := range all.Groups {
		all.Others -= group.count
	}
	return all
}

func (a *absence) add(party *pb.MissingParty) {
	a.count++
	if party.Rank != nil {
		a.Ranks = append(a.Ranks, party.GetRank())
	}
	switch {
	case party.Rank != nil && a.count > 1:
		a.Names = nil
	case len(a.Names) < namesInGroup:
		a.Names = append(a.Names, party.Id)
	default:
		a.Unnamed++
	}
}

// Why is the rest of a sentence about the group.
func (a *absence) Why() string {
	is, has, waits := "is", "has", "waits"
	if a.count > 1 {
		is, has, waits = "are", "have", "wait"
	}
	switch {
	case len(a.WaitingAt) > 0:
		return waits
	case a.reason == pb.Absence_ABSENCE_SUSPECTED:
		return has + " fallen silent, and may be dead"
	case a.reason == pb.Absence_ABSENCE_DEAD:
		return is + " dead"
	case a.reason == pb.Absence_ABSENCE_UNSPECIFIED:
		return has + " not arrived"
	case a.reason == pb.Absence_ABSENCE_ALIVE:
		return is + " alive, and " + has + " not arrived"
	case a.reason == pb.Absence_ABSENCE_GAVE_UP:
		return "arrived, and gave up waiting"
	}
	return word(a.reason)
}
