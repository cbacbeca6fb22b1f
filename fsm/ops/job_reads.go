package ops

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

func watchTask(s *fsm.State, request *pb.WatchTaskRequest) (proto.Message, error) {
	return viewJob(s, request.Task.GetJob(), func(j *collective.Job) (proto.Message, error) {
		status, err := j.Status(request.Task, request.KnownRevision)
		return &pb.WatchTaskResponse{Status: status}, err
	})
}

func getRoster(s *fsm.State, request *pb.GetRosterRequest) (proto.Message, error) {
	from, err := strconv.ParseInt(cmp.Or(request.PageToken, "0"), 10, 64)
	if err != nil {
		return nil, fault.Invalid.Errorf("page token %.40q is not one that this listing gave", request.PageToken)
	}
	return viewJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		roster, err := j.Generation(request.Generation, request.KnownRevision)
		if err != nil {
			return nil, err
		}
		if from > 0 {
			roster.Left = nil
		}
		roster.Members, roster.NextPageToken, err = pageOf(request.PageSize, j.Members(from), func(t *pb.Task) string {
			return strconv.FormatInt(t.Placement.GetWorld().GetRank(), 10)
		})
		return roster, err
	})
}

func getJob(s *fsm.State, request *pb.GetJobRequest) (proto.Message, error) {
	return viewJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		job, err := j.Describe(0)
		return &pb.GetJobResponse{Job: job}, err
	})
}

func watchJob(s *fsm.State, request *pb.WatchJobRequest) (proto.Message, error) {
	return viewJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		job, err := j.Describe(request.KnownRevision)
		return &pb.WatchJobResponse{Job: job}, err
	})
}

func listJobs(s *fsm.State, request *pb.ListJobsRequest) (proto.Message, error) {
	summaries := func(yield func(*pb.Job) bool) {
		for j := range jobs.List(s, request.Prefix, request.PageToken) {
			if j.Exists() && !yield(j.Summary()) {
				return
			}
		}
	}
	items, next, err := pageOf(request.PageSize, summaries, (*pb.Job).GetName)
	return &pb.ListJobsResponse{Jobs: items, NextPageToken: next}, err
}

func listTasks(s *fsm.State, request *pb.ListTasksRequest) (proto.Message, error) {
	return viewJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		items, next, err := pageOf(request.PageSize, j.Tasks(request.PageToken), (*pb.Task).GetName)
		return &pb.ListTasksResponse{Tasks: items, NextPageToken: next}, err
	})
}

func listJobEvents(s *fsm.State, request *pb.ListJobEventsRequest) (proto.Message, error) {
	if _, _, err := jobs.Get(s, request.Job); err != nil && !request.Wait {
		return nil, err
	}
	return viewAnyJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		events, err := j.Events(s.Now, request.After, request.Wait)
		return &pb.ListJobEventsResponse{Events: events}, err
	})
}
