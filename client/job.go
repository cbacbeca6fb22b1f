package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Job is a set of tasks that work together. Each set of members is a generation, which lasts until
// a member is lost, a command fails, or the job grows.
//
// A Job is only a name on a Client, and is safe for concurrent use.
type Job struct {
	client *Client
	name   string
}

// JobSpec is fixed when a job is made. A zero field takes its default, or agrees with whatever an
// existing job has. To make LastCall, GrowthCooldown or DrainGrace zero, give any negative value.
type JobSpec struct {
	// MinSize is the fewest tasks that form a generation. A new job needs this or Roles.
	MinSize int
	// MaxSize is the most; further tasks wait as spares. The default is MinSize.
	MaxSize int
	// SizeStep divides the size of every generation.
	SizeStep int
	// Roles declare a job of a fixed size, as a TensorFlow ClusterSpec does. Ranks follow their order.
	Roles []Role
	// MaxRestarts is how many failures of its own commands the job survives; see [Task.Fail].
	MaxRestarts int
	// LastCall is how long a job that could form or grow waits for more tasks, unless it is full (3 s).
	LastCall time.Duration
	// GrowthCooldown is how old a generation must be before the job grows (10 s).
	GrowthCooldown time.Duration
	// FormTimeout is how long the job may lack tasks before it fails (30 min).
	FormTimeout time.Duration
	// DrainGrace is how long a draining task keeps its generation usable (30 s).
	DrainGrace time.Duration
	// LivenessTimeout is the time within which survivors hear of a task's death (10 s).
	LivenessTimeout time.Duration
	// Retention is how long the tasks and the store of a job that has ended can be read (1 h).
	Retention time.Duration
	// Recoverable drops a member that is lost or fails, and lets its generation go on without it.
	Recoverable bool
	// RefillAfter is how long the job must run without a failure to get its spent restarts back (1 h).
	RefillAfter time.Duration
	// MaxDeaths is how many generations in a row may end in a death without progress. Nil stands for 10.
	MaxDeaths *int
	// InProcess says that the tasks' processes outlast a generation, so after a loss the job forms without a last call.
	InProcess bool
}

// Role is a named group of tasks in a declared job.
type Role struct {
	Name string
	// Size defaults to the number of addresses.
	Size int
	// Addresses is empty, or has one for each task. A task must then pin its rank within the role.
	Addresses []string
}

func (s JobSpec) proto() *pb.JobSpec {
	spec := &pb.JobSpec{
		MinSize: int64(s.MinSize), MaxSize: int64(s.MaxSize), SizeStep: int64(s.SizeStep), MaxRestarts: int64(s.MaxRestarts),
		Roles:    convertAll(s.Roles, func(r Role) *pb.Role { return &pb.Role{Name: r.Name, Size: int64(r.Size), Addresses: r.Addresses} }),
		LastCall: zeroIfNegative(s.LastCall), GrowthCooldown: zeroIfNegative(s.GrowthCooldown),
		FormTimeout: wire.OptionalDuration(s.FormTimeout), DrainGrace: zeroIfNegative(s.DrainGrace),
		LivenessTimeout: wire.OptionalDuration(s.LivenessTimeout), Retention: wire.OptionalDuration(s.Retention),
		Recoverable: s.Recoverable, InProcess: s.InProcess, RefillAfter: wire.OptionalDuration(s.RefillAfter),
	}
	if s.MaxDeaths != nil {
		spec.MaxDeaths = new(int64(*s.MaxDeaths))
	}
	return spec
}

// zeroIfNegative leaves a zero duration unset, and sends a negative one as zero.
func zeroIfNegative(d time.Duration) *durationpb.Duration {
	if d < 0 {
		return durationpb.New(0)
	}
	return wire.OptionalDuration(d)
}

func jobSpec(s *pb.JobSpec) JobSpec {
	spec := JobSpec{
		MinSize: int(s.GetMinSize()), MaxSize: int(s.GetMaxSize()), SizeStep: int(s.GetSizeStep()), MaxRestarts: int(s.GetMaxRestarts()),
		Roles:    convertAll(s.GetRoles(), func(r *pb.Role) Role { return Role{r.GetName(), int(r.GetSize()), r.GetAddresses()} }),
		LastCall: s.GetLastCall().AsDuration(), GrowthCooldown: s.GetGrowthCooldown().AsDuration(),
		FormTimeout: s.GetFormTimeout().AsDuration(), DrainGrace: s.GetDrainGrace().AsDuration(),
		LivenessTimeout: s.GetLivenessTimeout().AsDuration(), Retention: s.GetRetention().AsDuration(),
		Recoverable: s.GetRecoverable(), InProcess: s.GetInProcess(), RefillAfter: s.GetRefillAfter().AsDuration(),
	}
	if s != nil && s.MaxDeaths != nil {
		spec.MaxDeaths = new(int(*s.MaxDeaths))
	}
	return spec
}

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	// JobIdle has had no task; only its store or its sync points are in use.
	JobIdle JobState = "idle"
	// JobForming has no usable generation, and waits for the next.
	JobForming   JobState = "forming"
	JobRunning   JobState = "running"
	JobSucceeded JobState = "succeeded"
	// JobFailed ran out of restarts or of tasks.
	JobFailed  JobState = "failed"
	JobAborted JobState = "aborted"
)

// Ended reports whether the job has succeeded, failed or been aborted.
func (s JobState) Ended() bool { return s == JobSucceeded || s == JobFailed || s == JobAborted }

// JobInfo is a job at one instant.
type JobInfo struct {
	Name string
	// Spec has its defaults filled in, but for RefillAfter and MaxDeaths, so another zero duration is no time at all.
	Spec  JobSpec
	State JobState
	// Reason says why it is in that state; while it forms, what it waits for.
	Reason string
	// Generation is the latest, which is usable only while the job runs, and Size its number of tasks.
	Generation uint64
	Size       int
	// Live counts the live tasks, spares included.
	Live int
	// Restarts counts the failures that have spent a restart since the last refill.
	Restarts int
	// Failure is the latest that counted against MaxRestarts, or nil.
	Failure *Failure
	// Bytes is what the job counts against [Limits].StateBytes.
	Bytes int64
	// Goodput is nil until the job has committed a step; see [SyncPoint.Commit].
	Goodput *Goodput
}

func jobInfo(j *pb.Job) JobInfo {
	return JobInfo{
		Name: j.GetName(), Spec: jobSpec(j.GetSpec()), State: JobState(wire.EnumWord(j.GetState())), Reason: j.GetReason(),
		Generation: j.GetGeneration(), Size: int(j.GetSize()), Live: int(j.GetLive()),
		Restarts: int(j.GetRestarts()), Failure: failure(j.GetFailure()), Bytes: j.GetBytes(), Goodput: goodput(j.GetGoodput()),
	}
}

// Job returns the job of that name, without asking whether it exists.
func (c *Client) Job(name string) *Job { return &Job{client: c, name: name} }

// CreateJob declares a job, so that its tasks need not describe it. If the job is under way, it
// succeeds when the fields given match, and fails with [ErrExists] otherwise.
func (c *Client) CreateJob(ctx context.Context, name string, spec JobSpec) (*Job, error) {
	request := &pb.CreateJobRequest{Job: name, Spec: spec.proto()}
	if _, err := invoke[pb.CreateJobResponse](ctx, c, pb.JobService_CreateJob_FullMethodName, request); err != nil {
		return nil, err
	}
	return c.Job(name), nil
}

// Jobs yields the jobs whose names start with prefix, in the order of their names and without their roles.
func (c *Client) Jobs(ctx context.Context, prefix string) iter.Seq2[JobInfo, error] {
	return paged(jobInfo, func(token string) ([]*pb.Job, string, error) {
		response, err := invoke[pb.ListJobsResponse](ctx, c, pb.JobService_ListJobs_FullMethodName,
			&pb.ListJobsRequest{Prefix: prefix, PageToken: token})
		return response.GetJobs(), response.GetNextPageToken(), err
	})
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// Info returns the job's spec, state and sizes.
func (j *Job) Info(ctx context.Context) (JobInfo, error) {
	response, err := invoke[pb.GetJobResponse](ctx, j.client, pb.JobService_GetJob_FullMethodName, &pb.GetJobRequest{Job: j.name})
	if err != nil {
		return JobInfo{}, err
	}
	return jobInfo(response.GetJob()), nil
}

// Watch yields the job as it is, and again whenever it or one of its tasks has changed. It ends with
// an error, such as that of the context.
func (j *Job) Watch(ctx context.Context) iter.Seq2[JobInfo, error] {
	return followed(func(revision uint64) (JobInfo, uint64, error) {
		response, err := invoke[pb.WatchJobResponse](ctx, j.client, pb.JobService_WatchJob_FullMethodName,
			&pb.WatchJobRequest{Job: j.name, KnownRevision: revision})
		return jobInfo(response.GetJob()), response.GetJob().GetRevision(), err
	})
}

// Evict declares a live task dead.
func (j *Job) Evict(ctx context.Context, task, reason string) error {
	if err := j.client.checkFence(ctx, j.name); err != nil {
		return err
	}
	_, err := invoke[pb.EvictTaskResponse](ctx, j.client, pb.JobService_EvictTask_FullMethodName,
		&pb.EvictTaskRequest{Task: &pb.TaskID{Job: j.name, Name: task}, Reason: reason})
	return err
}

// Abort ends the job, and tells its tasks to stop.
func (j *Job) Abort(ctx context.Context, reason string) error {
	if err := j.client.checkFence(ctx, j.name); err != nil {
		return err
	}
	_, err := invoke[pb.AbortJobResponse](ctx, j.client, pb.JobService_AbortJob_FullMethodName, &pb.AbortJobRequest{Job: j.name, Reason: reason})
	return err
}

// DeleteJobOptions adjust [Job.Delete].
type DeleteJobOptions struct {
	// Force allows deleting a job that has live tasks, which otherwise fails with [ErrConflict].
	Force bool
}

// Delete removes the job with its store and history.
func (j *Job) Delete(ctx context.Context, options DeleteJobOptions) error {
	if err := j.client.checkFence(ctx, j.name); err != nil {
		return err
	}
	_, err := invoke[pb.DeleteJobResponse](ctx, j.client, pb.JobService_DeleteJob_FullMethodName,
		&pb.DeleteJobRequest{Job: j.name, Force: options.Force})
	return err
}
