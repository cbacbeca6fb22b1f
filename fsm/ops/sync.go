package fsm

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
)

// syncPoints are those that belong to no job. A job holds its own.
const syncPoints kind[syncObject] = "sync point"

// namesInListing is how many parties of each kind a listing names.
const namesInListing = 8

var syncMethods = []method{
	write(pb.SyncService_Arrive_FullMethodName, stores, arrive),
	read(pb.SyncService_GetSyncPoint_FullMethodName, getSyncPoint),
	read(pb.SyncService_ListSyncPoints_FullMethodName, listSyncPoints),
	read(pb.SyncService_GetRound_FullMethodName, getRound),
}

type syncObject struct{ *collective.SyncPoint }

func loadSyncPoint(r *record.Reader) object { return syncObject{collective.LoadSyncPoint(r)} }

func (p syncObject) copy() object { return syncObject{p.Copy()} }

func (p syncObject) withdraw(t *tx, ticket uint64) string { return p.Withdraw(t.now, ticket) }

func (p syncObject) standing() standing {
	if p.Idle() {
		return idle
	}
	return ordinary
}

func (syncObject) restored(*tx) {}

func (p syncObject) advance(t *tx) {
	answers, spent := p.Advance(t.now)
	if t.answerAll(answers); spent {
		t.removeObject(syncPoints.key(p.Name()))
	}
}

func arrive(t *tx, request *pb.ArriveRequest) (outcome, error) {
	timeout, err := wire.Duration("timeout", request.Timeout)
	if err := cmp.Or(err, t.roomForGrowth(request, collective.ArrivalGrowth(request))); err != nil {
		return outcome{}, err
	}
	if faulthook.Planted(faulthook.EarlyRelease) && request.Parties > 1 {
		request.Parties--
	}
	var released *pb.ArriveResponse
	var key string
	if job := request.Point.GetJob(); job != "" {
		key, err = jobs.key(job), changeAnyJob(t, job, func(j *collective.Job) (err error) {
			released, err = j.Arrive(t.now, t.ticket(), request)
			return err
		})
	} else {
		key = syncPoints.key(request.Point.GetName())
		released, err = arriveWithoutJob(t, request)
	}
	if released != nil {
		return done(released), err
	}
	return parked(key, timeout), err
}

func arriveWithoutJob(t *tx, request *pb.ArriveRequest) (*pb.ArriveResponse, error) {
	name := request.Point.GetName()
	if p, err := syncPoints.edit(t, name); err == nil && request.Point.Generation == 0 {
		return p.Arrive(t.now, t.ticket(), request)
	}
	p, err := collective.NewSyncPoint(request.Point)
	if err == nil {
		_, err = p.Arrive(t.now, t.ticket(), request)
	}
	if err != nil {
		return nil, err
	}
	return nil, syncPoints.create(t, name, syncObject{p}, "")
}

// findSyncPoint returns a sync point, with its job if it has one.
func findSyncPoint(s *state, id *pb.SyncPointID) (*collective.SyncPoint, *collective.Job, error) {
	if id.GetJob() == "" {
		p, _, err := syncPoints.get(s, id.GetName())
		return p.SyncPoint, nil, err
	}
	j, _, err := jobs.get(s, id.Job)
	if err != nil {
		return nil, nil, err
	}
	p, err := j.SyncPoint(id)
	return p, j.Job, err
}

func getSyncPoint(s *state, request *pb.GetSyncPointRequest) (proto.Message, error) {
	if request.MaxNames < 0 || request.MaxNames > maxPageSize {
		return nil, fault.Invalid.Errorf("max_names of %d is outside the limit of 0 to %d", request.MaxNames, maxPageSize)
	}
	p, job, err := findSyncPoint(s, request.Point)
	if err != nil {
		return nil, err
	}
	most := cmp.Or(int(request.MaxNames), defaultPageSize)
	if job == nil {
		return &pb.GetSyncPointResponse{Point: p.Describe(s.now, most)}, nil
	}
	return &pb.GetSyncPointResponse{Point: job.DescribeSyncPoint(s.now, p, most)}, nil
}

func listSyncPoints(s *state, request *pb.ListSyncPointsRequest) (proto.Message, error) {
	points := func(yield func(*pb.SyncPoint) bool) {
		for p := range syncPoints.list(s, request.Prefix, request.PageToken) {
			if !yield(p.Describe(s.now, namesInListing)) {
				return
			}
		}
	}
	token := func(p *pb.SyncPoint) string { return p.Id.Name }
	if request.Job != "" && request.Prefix != "" {
		return nil, fault.Invalid.Errorf("sync points are listed by job or by prefix, not by both")
	}
	if request.Job != "" {
		j, _, err := jobs.get(s, request.Job)
		if err != nil {
			return nil, err
		}
		points, token = j.OpenSyncPoints(s.now, request.PageToken, namesInListing), collective.SyncPointToken
	}
	items, next, err := pageOf(request.PageSize, points, token)
	return &pb.ListSyncPointsResponse{Points: items, NextPageToken: next}, err
}

func getRound(s *state, request *pb.GetRoundRequest) (proto.Message, error) {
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
