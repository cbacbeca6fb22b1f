package ops

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/collective/syncpoint"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// syncPoints are those that belong to no job. A job holds its own.
const syncPoints fsm.Kind[syncObject] = "sync point"

// namesInListing is how many parties of each kind a listing names.
const namesInListing = 8

var syncMethods = []fsm.Method{
	fsm.Write(arrive),
	fsm.Read(getSyncPoint),
	fsm.Read(listSyncPoints),
	fsm.Read(getRound),
}

type syncObject struct{ *syncpoint.Point }

func loadSyncPoint(r *record.Reader) fsm.Object { return syncObject{syncpoint.Load(r)} }

func (p syncObject) Clone() fsm.Object { return syncObject{p.Copy()} }

func (p syncObject) Forget(t *fsm.Tx, ticket uint64) string { return p.Withdraw(t.Now, ticket) }

func (p syncObject) Standing() fsm.Standing {
	if p.Idle() {
		return fsm.Idle
	}
	return fsm.Ordinary
}

func (syncObject) AfterRestore(*fsm.Tx) {}

func (p syncObject) Proceed(t *fsm.Tx) {
	answers, spent := p.Advance(t.Now)
	if t.AnswerAll(answers); spent {
		t.RemoveObject(syncPoints.Key(p.Name()))
	}
}

func arrive(t *fsm.Tx, request *pb.ArriveRequest) (fsm.Outcome, error) {
	timeout, err := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, t.RoomForGrowth(request, syncpoint.ArrivalGrowth(request))); err != nil {
		return fsm.Outcome{}, err
	}
	if faulthook.Planted(faulthook.EarlyRelease) && request.Parties > 1 {
		request.Parties--
	}
	var released *pb.ArriveResponse
	var key string
	if job := request.Point.GetJob(); job != "" {
		key, err = jobs.Key(job), changeAnyJob(t, job, func(j *collective.Job) (err error) {
			released, err = j.Arrive(t.Now, t.Ticket(), request)
			return err
		})
	} else {
		key = syncPoints.Key(request.Point.GetName())
		released, err = arriveWithoutJob(t, request)
	}
	if released != nil {
		return fsm.Done(released), err
	}
	return fsm.Parked(key, timeout), err
}

func arriveWithoutJob(t *fsm.Tx, request *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	name := request.Point.GetName()
	if p, err := syncPoints.Edit(t, name); err == nil && request.Point.Generation == 0 {
		return p.Arrive(t.Now, t.Ticket(), request)
	}
	p, err := syncpoint.New(request.Point)
	if err == nil {
		_, err = p.Arrive(t.Now, t.Ticket(), request)
	}
	if err != nil {
		return nil, err
	}
	return nil, syncPoints.Create(t, name, syncObject{p}, "")
}

// findSyncPoint returns a sync point, with its job if it has one.
func findSyncPoint(s *fsm.State, id *pb.SyncPointID) (*syncpoint.Point, *collective.Job, error) {
	if id.GetJob() == "" {
		p, _, err := syncPoints.Get(s, id.GetName())
		return p.Point, nil, err
	}
	j, _, err := jobs.Get(s, id.Job)
	if err != nil {
		return nil, nil, err
	}
	p, err := j.SyncPoint(id)
	return p, j.Job, err
}

func getSyncPoint(s *fsm.State, request *pb.GetSyncPointRequest) (proto.Message, error) {
	if request.MaxNames < 0 || request.MaxNames > maxPageSize {
		return nil, fault.Invalid.Errorf("max_names of %d is outside the limit of 0 to %d", request.MaxNames, maxPageSize)
	}
	p, job, err := findSyncPoint(s, request.Point)
	if err != nil {
		return nil, err
	}
	most := cmp.Or(int(request.MaxNames), defaultPageSize)
	if job == nil {
		return &pb.GetSyncPointResponse{Point: p.Describe(s.Now, most)}, nil
	}
	return &pb.GetSyncPointResponse{Point: job.DescribeSyncPoint(s.Now, p, most)}, nil
}

func listSyncPoints(s *fsm.State, request *pb.ListSyncPointsRequest) (proto.Message, error) {
	points := func(yield func(*pb.SyncPoint) bool) {
		for p := range syncPoints.List(s, request.Prefix, request.PageToken) {
			if !yield(p.Describe(s.Now, namesInListing)) {
				return
			}
		}
	}
	token := func(p *pb.SyncPoint) string { return p.Id.Name }
	if request.Job != "" && request.Prefix != "" {
		return nil, fault.Invalid.Errorf("sync points are listed by job or by prefix, not by both")
	}
	if request.Job != "" {
		j, _, err := jobs.Get(s, request.Job)
		if err != nil {
			return nil, err
		}
		points, token = j.OpenSyncPoints(s.Now, request.PageToken, namesInListing), syncpoint.Token
	}
	items, next, err := pageOf(request.PageSize, points, token)
	return &pb.ListSyncPointsResponse{Points: items, NextPageToken: next}, err
}

func getRound(s *fsm.State, request *pb.GetRoundRequest) (proto.Message, error) {
	p, _, err := findSyncPoint(s, request.Point)
	if fault.NotFound.Has(err) {
		err = fault.RoundOver.Errorf("round %d is not remembered: %v", request.Round, err)
	}
	if err != nil {
		return nil, err
	}
	parties, err := p.Round(request.Round, request.PageToken)
	if err != nil {
		return nil, err
	}
	items, next, err := pageOf(request.PageSize, parties, (*pb.Party).GetId)
	return &pb.GetRoundResponse{Parties: items, NextPageToken: next}, err
}
