package syncpoint

import (
	"fmt"
	"iter"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/cause"
)

// Name returns the sync point's name.
func (p *Point) Name() string { return p.id.GetName() }

// Describe says who waits and who is missing, naming up to so many of each.
func (p *Point) Describe(now time.Duration, most int) *pb.SyncPoint {
	return p.describe(now, most, nil)
}

// explainer says why a party is missing. It is nil without a job.
type explainer func(*pb.MissingParty)

func (p *Point) describe(now time.Duration, most int, explain explainer) *pb.SyncPoint {
	described := &pb.SyncPoint{
		Id: p.id, Round: p.nextRound(), Parties: p.open.size(), Arrived: int64(p.open.arrived.Len()),
		Waiting: p.waiting(most), Missing: p.missing(most, explain),
	}
	if p.isOpen() {
		described.Age = durationpb.New(now - p.since)
	}
	return described
}

func (p *Point) waiting(most int) (ids []string) {
	for id := range p.open.arrived.Scan {
		if len(ids) == most {
			break
		}
		ids = append(ids, id)
	}
	return ids
}

// missing puts last those that gave up, since they most likely waited for the others too.
func (p *Point) missing(most int, explain explainer) (parties []*pb.MissingParty) {
	add := func(ids *btree.Set[string], absence pb.Absence) {
		for id := range ids.Scan {
			if len(parties) == most {
				return
			}
			missing := &pb.MissingParty{Id: id, Absence: absence}
			if explain != nil {
				explain(missing)
			}
			parties = append(parties, missing)
		}
	}
	add(&p.open.missing, pb.Absence_ABSENCE_UNSPECIFIED)
	add(&p.open.gaveUp, pb.Absence_ABSENCE_GAVE_UP)
	return parties
}

var absenceTexts = map[pb.Absence]string{
	pb.Absence_ABSENCE_UNSPECIFIED:  "not arrived",
	pb.Absence_ABSENCE_NEVER_JOINED: "never joined",
	pb.Absence_ABSENCE_DEAD:         "dead",
	pb.Absence_ABSENCE_ALIVE:        "alive",
	pb.Absence_ABSENCE_SUSPECTED:    "suspected dead",
	pb.Absence_ABSENCE_GAVE_UP:      "gave up",
}

// account says, for an error, how the open round stands.
func (p *Point) account(explain explainer) string {
	o := &p.open
	text := fmt.Sprintf("round %d of sync point %q had %d of %d parties", o.number, p.id.Name, o.arrived.Len(), o.size())
	if o.absent() == 0 {
		return text + ": " + cause.SomeNames(p.waiting(cause.FewNames), o.arrived.Len()).String()
	}
	var missing []string
	for _, m := range p.missing(cause.FewNames, explain) {
		why := absenceTexts[m.Absence]
		if m.Rank != nil {
			why = fmt.Sprintf("rank %d, %s", *m.Rank, why)
		}
		if len(m.WaitingAt) > 0 {
			why += ", waiting at " + cause.SomeNames(m.WaitingAt, len(m.WaitingAt)).String()
		}
		missing = append(missing, fmt.Sprintf("%q (%s)", m.Id, why))
	}
	return text + "; missing: " + cause.SomeOf(missing, o.absent()).String()
}

func partiesText(parties int64, among []string) string {
	switch {
	case parties > 0:
		return fmt.Sprint(parties, " parties")
	case len(among) > 0:
		return cause.SomeNames(among, len(among)).String()
	}
	return "every member"
}

// Round yields the parties of a released round whose IDs are not below from.
func (p *Point) Round(number uint64, from string) (iter.Seq[*pb.Party], error) {
	parties, err := p.releasedRound(number)
	first, _ := findParty(parties, from)
	return func(yield func(*pb.Party) bool) {
		for _, party := range parties[first:] {
			if !yield(&pb.Party{Id: party.id, Value: party.value}) {
				return
			}
		}
	}, err
}

// InGeneration reports whether it is under a generation of its job.
func (p *Point) InGeneration() bool { return p.id.GetGeneration() != 0 }
