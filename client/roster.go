package client

import (
	"context"
	"errors"
	"iter"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// TaskSpec is what a task says of itself.
type TaskSpec struct {
	// Name is unique among the job's live tasks: joining under a live task's name fences that one.
	Name string
	// Incarnation tells apart the lives of one name. Zero takes a random one.
	Incarnation uint64
	// Addresses are where its peers reach it. The cluster neither resolves nor dials them.
	Addresses []string
	// Tasks of one Host get adjacent ranks, and so do hosts of one Rack.
	Host, Rack string
	Labels     map[string]string
	Devices    []Device
	// Role defaults to "worker".
	Role string
	// Rank pins its rank, below the job's MinSize. In a job with roles, it counts within the role.
	Rank *int
	// Processes is how many it runs. The default is 1.
	Processes int
	// GossipAddress and GossipName say where its memberlist listens, and under which opaque name.
	// A task without them sends heartbeats.
	GossipAddress, GossipName string
	// RunID names the submission that the task belongs to. Once a run that a task with this ID joined has
	// ended, joining fails with [ErrJobEnded], and the facts "job_state" and "exit_status". Listings leave it out.
	RunID string
}

// Device is an accelerator or processor of a task.
type Device struct {
	// Type is a word such as "GPU", and Index tells apart the task's devices of that type.
	Type       string
	Index      int
	Attributes map[string]string
	// Name is such as "/job:worker/task:0/device:GPU:1". The cluster sets it, for members. A task
	// that gives one, without a leading slash, registers a custom device; see [Task.RegisterDevice].
	Name string
}

func (d Device) proto() *pb.Device {
	return &pb.Device{Type: d.Type, Index: int64(d.Index), Attributes: d.Attributes, Name: d.Name}
}

func (s TaskSpec) proto() *pb.TaskSpec {
	spec := &pb.TaskSpec{
		Addresses: s.Addresses, Host: s.Host, Rack: s.Rack, Labels: s.Labels, Devices: convertAll(s.Devices, Device.proto),
		Role: s.Role, Processes: int64(s.Processes), GossipAddress: s.GossipAddress, GossipName: s.GossipName,
	}
	if s.Rank != nil {
		spec.Rank = new(int64(*s.Rank))
	}
	return spec
}

// Position is a task's place in a group of tasks. Processes are ranked in the order of their tasks.
type Position struct {
	// Rank is the task's, and Size counts the tasks.
	Rank, Size int
	// FirstProcess is the rank of the task's first process, and Processes counts those of the group.
	FirstProcess, Processes int
}

// Placement is a member's place in a generation.
type Placement struct {
	Generation uint64
	// World is among all members, Local among those on its host, and Role among those of its role.
	World, Local, Role Position
	// RootAddress is the first address of rank 0, if it has one.
	RootAddress string
}

func placement(p *pb.Placement) *Placement {
	if p == nil {
		return nil
	}
	position := func(p *pb.Position) Position {
		return Position{int(p.GetRank()), int(p.GetSize()), int(p.GetFirstProcess()), int(p.GetProcesses())}
	}
	return &Placement{p.GetGeneration(), position(p.GetWorld()), position(p.GetLocal()), position(p.GetRole()), p.GetRootAddress()}
}

// TaskState is where a task is in its life.
type TaskState string

// The states of a task.
const (
	// TaskAlive is a member if it has a placement; otherwise it waits for one.
	TaskAlive    TaskState = "alive"
	TaskDraining TaskState = "draining"
	// TaskFinished has done its work in this generation.
	TaskFinished TaskState = "finished"
	// TaskLeft has left, or its job has ended.
	TaskLeft TaskState = "left"
	// TaskDead was evicted.
	TaskDead TaskState = "dead"
	// TaskFenced has lost its name to another incarnation.
	TaskFenced TaskState = "fenced"
)

// Live reports whether the task is still in its job.
func (s TaskState) Live() bool { return s == TaskAlive || s == TaskDraining || s == TaskFinished }

// TaskInfo is a task at one instant.
type TaskInfo struct {
	TaskSpec
	State TaskState
	// Reason says why it is gone, or suspected.
	Reason string
	// Placement is its place in the job's latest generation, or nil.
	Placement *Placement
	// Joined is set if it was not a member of the generation before that one.
	Joined bool
	// Suspected is set while it will be evicted unless the leader hears from it.
	Suspected bool
	// WaitingAt names some of the sync points at which it waits. A roster leaves it out.
	WaitingAt []string
}

func taskInfo(t *pb.Task) TaskInfo {
	s := t.GetSpec()
	info := TaskInfo{
		TaskSpec: TaskSpec{
			Name: t.GetName(), Incarnation: t.GetIncarnation(), Addresses: s.GetAddresses(), Host: s.GetHost(), Rack: s.GetRack(),
			Labels: s.GetLabels(), Role: s.GetRole(), Processes: int(s.GetProcesses()),
			GossipAddress: s.GetGossipAddress(), GossipName: s.GetGossipName(),
			Devices: convertAll(s.GetDevices(), func(d *pb.Device) Device {
				return Device{d.GetType(), int(d.GetIndex()), d.GetAttributes(), d.GetName()}
			}),
		},
		State: TaskState(wire.EnumWord(t.GetState())), Reason: t.GetReason(), Placement: placement(t.GetPlacement()),
		Joined: t.GetJoined(), Suspected: t.GetSuspected(), WaitingAt: t.GetWaitingAt(),
	}
	if s != nil && s.Rank != nil {
		info.Rank = new(int(*s.Rank))
	}
	return info
}

// Tasks yields the job's tasks, the lately departed included, in the order of their names.
func (j *Job) Tasks(ctx context.Context) iter.Seq2[TaskInfo, error] {
	return paged(taskInfo, func(token string) ([]*pb.Task, string, error) {
		response, err := invoke[pb.ListTasksResponse](ctx, j.client, pb.JobService_ListTasks_FullMethodName,
			&pb.ListTasksRequest{Job: j.name, PageToken: token})
		return response.GetTasks(), response.GetNextPageToken(), err
	})
}

// TaskInfo returns the latest task of a name, which may have departed. It fails with [ErrNotFound] if there is none.
func (j *Job) TaskInfo(ctx context.Context, name string) (TaskInfo, error) {
	// A page's token is the name of its first task.
	response, err := invoke[pb.ListTasksResponse](ctx, j.client, pb.JobService_ListTasks_FullMethodName,
		&pb.ListTasksRequest{Job: j.name, PageToken: name, PageSize: 1})
	if err != nil {
		return TaskInfo{}, err
	}
	if tasks := response.GetTasks(); len(tasks) > 0 && tasks[0].GetName() == name {
		return taskInfo(tasks[0]), nil
	}
	return TaskInfo{}, publicError(fault.NotFound.Errorf("job %q has no task %.300q", j.name, name))
}

// Roster is the members of a generation.
type Roster struct {
	Generation uint64
	// Members are in the order of their ranks.
	Members []TaskInfo
	// Left names the members of the generation before that are not in this one.
	Left []string
}

// Roster returns the members of a generation, and fails with [ErrStaleGeneration] once that is over.
// Zero stands for the usable generation, and waits for one while the job forms.
func (j *Job) Roster(ctx context.Context, generation uint64) (Roster, error) {
	roster, _, err := j.roster(ctx, generation, 0)
	return roster, err
}

// WatchRoster yields the roster of each generation, and again when a member adds devices. It ends with
// an error, such as [ErrJobEnded].
func (j *Job) WatchRoster(ctx context.Context) iter.Seq2[Roster, error] {
	return followed(func(revision uint64) (Roster, uint64, error) { return j.roster(ctx, 0, revision) })
}

func (j *Job) roster(ctx context.Context, generation, known uint64) (roster Roster, revision uint64, err error) {
	roster.Members, err = collect(paged(taskInfo, func(token string) ([]*pb.Task, string, error) {
		request := &pb.GetRosterRequest{Job: j.name, Generation: generation, KnownRevision: known}
		if token != "" {
			request = &pb.GetRosterRequest{Job: j.name, Generation: roster.Generation, PageToken: token}
		}
		response, err := invoke[pb.GetRosterResponse](ctx, j.client, pb.JobService_GetRoster_FullMethodName, request)
		if token == "" {
			roster.Generation, roster.Left, revision = response.GetGeneration(), response.GetLeft(), response.GetRevision()
		}
		return response.GetMembers(), response.GetNextPageToken(), err
	}))
	switch {
	case generation == 0 && errors.Is(err, ErrStaleGeneration): // it ended between two pages
		return j.roster(ctx, 0, known)
	case err != nil:
		return Roster{}, 0, err
	}
	return roster, revision, nil
}
