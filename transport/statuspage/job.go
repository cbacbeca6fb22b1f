package statuspage

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/activity"
)

const (
	// The overview draws jobs while their tasks fit overviewTasks, and a job's own page draws maxTasks.
	overviewTasks = 20_000
	maxTasks      = 50_000
	// Of a job's open sync points so many are read, shown on its card, and shown on its page.
	maxPoints, cardPoints, pagePoints = 200, 3, 20
	// Of a point's missing parties so many are read; and of their groups, shown on a card and on the job's page.
	maxMissing, cardMissing, pageMissing = 10_000, 4, 32
)

// job is a job with all that explains why it waits.
type job struct {
	*pb.Job
	Finding  *pb.Finding // nil if it needs no attention
	Detailed bool        // it has the page to itself
	Folded   bool        // the overview has no room for its tasks
	// Points are the open sync points, the fullest first.
	Points    []*pb.SyncPoint
	Truncated bool // it has more tasks than were read

	tasks   []*task // the members by rank, and then the others
	members int
	events  []*pb.JobEvent          // the latest first
	reports map[int]activity.Report // by the rank of a process
}

func (v *view) loadJobs(r reader) error {
	err := v.Jobs.load(v.Query, "jobs", pages(r, pb.JobService_ListJobs_FullMethodName, (*pb.ListJobsResponse).GetJobs, func(size int64, token string) proto.Message {
		return &pb.ListJobsRequest{Prefix: v.Query.Prefix, PageSize: size, PageToken: token}
	}), ranking[*pb.Job]{v.troubled("job"), (*pb.Job).GetName, func(j *pb.Job) int { return urgencyOf(j.State == pb.JobState_JOB_STATE_FAILED, !ended(j), j.Live > 0) }})
	if err != nil || v.Query.Only != "" {
		return err
	}
	room := int64(overviewTasks)
	v.Jobs.Items = slices.DeleteFunc(v.Jobs.Items, func(j *pb.Job) bool {
		if ended(j) {
			return false
		}
		tasks := max(j.Live, j.Size)
		if v.Cards = append(v.Cards, &job{Job: j, Finding: v.findingOf(j.Name), Folded: tasks > room}); tasks <= room {
			room -= tasks
		}
		return true
	})
	return forEach(v.Cards, func(j *job) error { return j.load(r) })
}

func (v *view) loadJob(r reader) error {
	response, err := read[pb.GetJobResponse](r, pb.JobService_GetJob_FullMethodName, &pb.GetJobRequest{Job: v.Query.Job})
	if err != nil {
		return err
	}
	v.Cards = []*job{{Job: response.Job, Finding: v.findingOf(v.Query.Job), Detailed: true}}
	return v.Cards[0].load(r)
}

func ended(j *pb.Job) bool {
	return j.State == pb.JobState_JOB_STATE_SUCCEEDED || j.State == pb.JobState_JOB_STATE_FAILED || j.State == pb.JobState_JOB_STATE_ABORTED
}

func (j *job) load(r reader) error {
	defer j.classify()
	if j.Folded {
		return j.loadPoints(r)
	}
	return forEach([]func(reader) error{j.loadTasks, j.loadPoints, j.loadReports, j.loadEvents}, func(load func(reader) error) error { return load(r) })
}

func (j *job) loadTasks(r reader) error {
	tasks, next, err := pages(r, pb.JobService_ListTasks_FullMethodName, (*pb.ListTasksResponse).GetTasks, func(size int64, token string) proto.Message {
		return &pb.ListTasksRequest{Job: j.Name, PageSize: size, PageToken: token}
	}).upTo(maxTasks, "")
	j.Truncated = next != ""
	for _, t := range tasks {
		// A generation may have begun between two pages.
		if t.Placement.GetGeneration() != j.Generation {
			t.Placement = nil
		}
		if j.tasks = append(j.tasks, &task{Task: t}); t.Placement != nil {
			j.members++
		}
	}
	slices.SortStableFunc(j.tasks, func(a, b *task) int { return cmp.Compare(uint64(a.Rank()), uint64(b.Rank())) })
	return err
}

func (j *job) loadPoints(r reader) (err error) {
	if j.Points, _, err = syncPoints(r, j.Name, "").upTo(maxPoints, ""); err != nil {
		return err
	}
	slices.SortStableFunc(j.Points, func(a, b *pb.SyncPoint) int {
		return cmp.Or(cmp.Compare(b.Arrived, a.Arrived), cmp.Compare(b.Age.AsDuration(), a.Age.AsDuration()))
	})
	// A listing names only a few of the missing.
	return forEach(j.Points[:min(len(j.Points), cardPoints)], func(p *pb.SyncPoint) error {
		if !lasting(p.Age) && !j.Detailed || len(p.Missing) == 0 || int64(len(p.Missing)) >= p.Parties-p.Arrived {
			return nil
		}
		response, err := read[pb.GetSyncPointResponse](r, pb.SyncService_GetSyncPoint_FullMethodName, &pb.GetSyncPointRequest{
			Point: p.Id, MaxNames: min(p.Parties-p.Arrived, maxMissing),
		})
		if now := response.Point; err == nil && now.GetRound() == p.Round && now.GetArrived() > 0 {
			p.Parties, p.Arrived, p.Missing = now.Parties, now.Arrived, now.Missing
		}
		return err
	})
}

// loadReports reads what the gateways of PyTorch and JAX processes have published.
func (j *job) loadReports(r reader) error {
	if j.State != pb.JobState_JOB_STATE_RUNNING {
		return nil
	}
	entries, _, err := pages(r, pb.StoreService_ListKeys_FullMethodName, (*pb.ListKeysResponse).GetEntries, func(size int64, token string) proto.Message {
		return &pb.ListKeysRequest{Store: &pb.StoreID{Job: j.Name, Generation: j.Generation}, Prefix: activity.KeyPrefix, PageSize: size, PageToken: token}
	}).upTo(int(min(j.Size, maxTasks)), "")
	j.reports = map[int]activity.Report{}
	for _, entry := range entries {
		_ = activity.Decode(entry.Value, j.reports) // a damaged report only leaves its processes unexplained
	}
	return err
}

func (j *job) loadEvents(r reader) error {
	if !j.Detailed && j.Finding == nil {
		return nil
	}
	response, err := read[pb.ListJobEventsResponse](r, pb.JobService_ListJobEvents_FullMethodName, &pb.ListJobEventsRequest{Job: j.Name})
	slices.Reverse(response.Events)
	j.events = response.Events
	return err
}

// ShownPoints returns as many of the points as there is room for.
func (j *job) ShownPoints() []*pb.SyncPoint {
	return j.Points[:min(len(j.Points), j.room(cardPoints, pagePoints))]
}

// MissingRoom is how many groups of a point's missing parties to show.
func (j *job) MissingRoom() int { return j.room(cardMissing, pageMissing) }

func (j *job) room(onCard, onPage int) int {
	if j.Detailed {
		return onPage
	}
	return onCard
}

// GatewayWaits returns what the most processes wait for.
func (j *job) GatewayWaits() []*activity.SharedWait {
	waits := activity.Shared(j.reports)
	return waits[:min(len(waits), j.room(cardPoints, pagePoints))]
}
