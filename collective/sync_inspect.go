package collective

import (
	"fmt"
	"iter"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// Name returns the sync point's name.
func (p *SyncPoint) Name() string { return p.id.GetName() }

// Describe says who waits and who is missing, naming up to so many of each. Its job, if it has one,
// says why they are missing.
func (p *SyncPoint) Describe(now time.Duration, most int, job *Job) *pb.SyncPoint {
	described := &pb.SyncPoint{
		Id: p.id, Round: p.nextRound(), Parties: p.open.size(), Arrived: int64(p.open.arrived.Len()),
		Waiting: p.waiting(most), Missing: p.missing(most, job),
	}
	if p.isOpen() {
		described.Age = durationpb.New(now - p.since)
	}
	return described
}

func (p *SyncPoint) waiting(most int) (ids []string) {
	for id := range p.open.arrived.Scan {
		if len(ids) == most {
			break
		}
		ids = append(ids, id)
	}
	return ids
}

// missing puts last those that gave up, since they most likely waited for the others too.
func (p *SyncPoint) missing(most int, job *Job) (parties []*pb.MissingParty) {
	add := func(ids *btree.Set[string], absence pb.Absence) {
		for id := range ids.Scan {
			if len(parties) == most {
				return
			}
			missing := &pb.MissingParty{Id: id, Absence: absence}
			if job != nil {
				job.explainAbsence(missing, p)
			}
			parties = append(parties, missing)
		}
	}
	add(&p.open.missing, pb.Absence_ABSENCE_UNSPECIFIED)
	add(&p.open.gaveUp, pb.Absence_ABSENCE_GAVE_UP)
	return parties
}

func (j *Job) explainAbsence(missing *pb.MissingParty, at *SyncPoint) {
	t := j.tasks.get(missing.Id)
	missing.WaitingAt = j.points.waitingAt(missing.Id, pointKey(at.id))
	if t != nil && t.member() {
		missing.Rank = new(t.rank())
	}
	switch {
	case missing.Absence == pb.Absence_ABSENCE_GAVE_UP:
	case t == nil:
		missing.Absence = pb.Absence_ABSENCE_NEVER_JOINED
	case !t.live():
		missing.Absence = pb.Absence_ABSENCE_DEAD
	case t.suspected():
		missing.Absence = pb.Absence_ABSENCE_SUSPECTED
	default:
		missing.Absence = pb.Absence_ABSENCE_ALIVE
	}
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
func (p *SyncPoint) account(job *Job) string {
	o := &p.open
	text := fmt.Sprintf("round %d of sync point %q had %d of %d parties", o.number, p.id.Name, o.arrived.Len(), o.size())
	if o.absent() == 0 {
		return text + ": " + someNames(p.waiting(fewNames), o.arrived.Len()).String()
	}
	var missing []string
	for _, m := range p.missing(fewNames, job) {
		why := absenceTexts[m.Absence]
		if m.Rank != nil {
			why = fmt.Sprintf("rank %d, %s", *m.Rank, why)
		}
		if len(m.WaitingAt) > 0 {
			why += ", waiting at " + someNames(m.WaitingAt, len(m.WaitingAt)).String()
		}
		missing = append(missing, fmt.Sprintf("%q (%s)", m.Id, why))
	}
	return text + "; missing: " + someOf(missing, o.absent()).String()
}

func partiesText(parties int64, among []string) string {
	switch {
	case parties > 0:
		return fmt.Sprint(parties, " parties")
	case len(among) > 0:
		return someNames(among, len(among)).String()
	}
	return "every member"
}

// Round yields the parties of a released round whose IDs are not below from.
func (p *SyncPoint) Round(number uint64, from string) (iter.Seq[*pb.Party], error) {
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
