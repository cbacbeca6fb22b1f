package ops

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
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
		return &pb.GetJobResponse{Job: withGoodput(s, j, job)}, err
	})
}

func watchJob(s *fsm.State, request *pb.WatchJobRequest) (proto.Message, error) {
	return viewJob(s, request.Job, func(j *collective.Job) (proto.Message, error) {
		job, err := j.Describe(request.KnownRevision)
		return &pb.WatchJobResponse{Job: withGoodput(s, j, job)}, err
	})
}

func listJobs(s *fsm.State, request *pb.ListJobsRequest) (proto.Message, error) {
	summaries := func(yield func(*pb.Job) bool) {
		for j := range jobs.List(s, request.Prefix, request.PageToken) {
			if j.Exists() && !yield(withGoodput(s, j.Job, j.Summary())) {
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

func withGoodput(s *fsm.State, j *collective.Job, described *pb.Job) *pb.Job {
	if described != nil {
		described.Goodput = j.Goodput(s.Now)
	}
	return described
}

func (j jobObject) Gauges(s *fsm.State) (gauges []fsm.Gauge) {
	g := j.Goodput(s.Now)
	if g == nil {
		return nil
	}
	add := func(metric, help string, value float64) {
		gauges = append(gauges, fsm.Gauge{Metric: "dfnode_job_" + metric, Help: help, Value: value, Labels: []string{"name", j.Name()}})
	}
	add("steps", "The steps that a job has committed.", float64(g.Steps))
	add("goodput_ratio", "The share of its time that went into them.", wire.GoodputShare(g))
	add("recoveries", "How often a new generation has taken over.", float64(g.Recoveries))
	if n := len(g.LatestRecoveries); n > 0 {
		add("last_recovery_seconds", "What the latest of those cost.", g.LatestRecoveries[n-1].Lost.AsDuration().Seconds())
	}
	if g.Straggler != nil {
		add("straggler_rank", "The rank that others keep waiting for.", float64(g.Straggler.Rank))
	}
	return gauges
}
