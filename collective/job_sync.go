package collective

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective/goodput"
	"github.com/dfnode/dfnode/collective/syncpoint"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
)

// Arrive holds a call at one of the job's sync points, unless it repeats a released round and so has
// its response.
func (j *Job) Arrive(now time.Duration, ticket uint64, call *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	points, generation := &j.contents.points, call.Point.GetGeneration()
	target, err := points.Target(call.Point)
	if err == nil && generation != 0 {
		err = j.CheckGeneration(generation)
	}
	if err != nil {
		return nil, err
	}
	if response, err := target.Released(call); response != nil || err != nil {
		return response, err
	}
	if err := cmp.Or(j.CheckWait(generation), j.CheckParty(call), goodput.Check(call.Step)); err != nil {
		return nil, err
	}
	j.Use(now)
	answers := points.Arrive(now, ticket, target, call, j)
	if call.Step != nil && generation != 0 {
		j.noteStep(now, call.Step, answers)
	}
	j.contents.answer(answers...)
	return nil, nil
}

func (j *Job) noteStep(now time.Duration, step *pb.Step, answers []consume.Answer) {
	release := slices.IndexFunc(answers, func(a consume.Answer) bool { return a.Err == nil })
	if draining := j.NoteStep(now, step, release >= 0); draining && release >= 0 {
		response := proto.CloneOf(answers[release].Response.(*pb.ArriveResponse))
		response.Draining, answers[release].Response = true, response
	}
}

// SyncPoint returns one of the job's sync points, to look at.
func (j *Job) SyncPoint(id *pb.SyncPointID) (*syncpoint.Point, error) {
	if p, found := j.contents.points.Find(id); found {
		return p, nil
	}
	return nil, fault.NotFound.Errorf("job %q has no sync point %.300q in generation %d", j.Name(), id.GetName(), id.GetGeneration())
}

// DescribeSyncPoint says who waits, and who is missing and why, naming up to so many of each.
func (j *Job) DescribeSyncPoint(now time.Duration, p *syncpoint.Point, most int) *pb.SyncPoint {
	return j.contents.points.Describe(now, p, most, j)
}

// OpenSyncPoints describes the sync points at which parties wait, from a token on.
func (j *Job) OpenSyncPoints(now time.Duration, from string, most int) iter.Seq[*pb.SyncPoint] {
	return func(yield func(*pb.SyncPoint) bool) {
		j.contents.points.Open(from)(func(p *syncpoint.Point) bool { return yield(j.DescribeSyncPoint(now, p, most)) })
	}
}
