package fsm

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/state/cause"
)

var jobMethods = []method{
	write(pb.JobService_CreateJob_FullMethodName, stores, createJob),
	write(pb.JobService_JoinJob_FullMethodName, stores, joinJob),
	write(pb.JobService_FinishTask_FullMethodName, free, finishTask),
	write(pb.JobService_LeaveJob_FullMethodName, free, leaveJob),
	write(pb.JobService_DrainTask_FullMethodName, free, drainTask),
	write(pb.JobService_FailTask_FullMethodName, free, failTask),
	write(pb.JobService_AnswerRollCall_FullMethodName, free, answerRollCall),
	write(pb.JobService_ReportError_FullMethodName, free, reportError),
	write(pb.JobService_AddDevices_FullMethodName, stores, addDevices),
	write(pb.JobService_EvictTask_FullMethodName, free, evictTask),
	write(pb.JobService_AbortJob_FullMethodName, free, abortJob),
	write(pb.JobService_DeleteJob_FullMethodName, free, deleteJob),
	read(pb.JobService_WatchTask_FullMethodName, watchTask),
	read(pb.JobService_GetRoster_FullMethodName, getRoster),
	read(pb.JobService_GetJob_FullMethodName, getJob),
	read(pb.JobService_WatchJob_FullMethodName, watchJob),
	read(pb.JobService_ListJobs_FullMethodName, listJobs),
	read(pb.JobService_ListTasks_FullMethodName, listTasks),
	read(pb.JobService_ListJobEvents_FullMethodName, listJobEvents),
}

func createJob(t *tx, request *pb.CreateJobRequest) (outcome, error) {
	var created bool
	err := changeAnyJob(t, request.Job, func(j *collective.Job) (err error) {
		created, err = j.Create(t.now, request.Spec)
		return err
	})
	return done(&pb.CreateJobResponse{Created: created}), err
}

func joinJob(t *tx, request *pb.JoinJobRequest) (outcome, error) {
	var status *pb.TaskStatus
	err := changeAnyJob(t, request.Task.GetJob(), func(j *collective.Job) error {
		return j.Join(t.now, request.Task, request.TaskSpec, request.JobSpec)
	})
	if err == nil {
		t.settle() // so that the task which completes a job learns its place
		j, _, _ := jobs.get(t.state, request.Task.Job)
		status, _ = j.Status(request.Task, 0)
	}
	return done(&pb.JoinJobResponse{Status: status}), err
}

// onTask runs a change for a task, and replies with an empty response.
func onTask(t *tx, id *pb.TaskID, response proto.Message, change func(*collective.Job) error) (outcome, error) {
	return done(response), changeJob(t, id.GetJob(), change)
}

func finishTask(t *tx, r *pb.FinishTaskRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.FinishTaskResponse{}, func(j *collective.Job) error { return j.Finish(t.now, r.Task, r.Generation) })
}

func leaveJob(t *tx, r *pb.LeaveJobRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.LeaveJobResponse{}, func(j *collective.Job) error { return j.Leave(t.now, r.Task, r.Replace) })
}

func drainTask(t *tx, r *pb.DrainTaskRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.DrainTaskResponse{}, func(j *collective.Job) error { return j.Drain(t.now, r.Task) })
}

// smallWrite is the size of a write that a job must be able to make, or else it cannot work.
const smallWrite = 1 << 10

func failTask(t *tx, r *pb.FailTaskRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.FailTaskResponse{}, func(j *collective.Job) error {
		err := j.Fail(t.now, r.Task, r.Generation, r.Failure)
		if err == nil && t.call.job != nil && t.roomFor(smallWrite) != nil {
			j.ExcuseFailure(t.now, cause.NoRoom.With())
		}
		return err
	})
}

func answerRollCall(t *tx, r *pb.AnswerRollCallRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.AnswerRollCallResponse{}, func(j *collective.Job) error { return j.AnswerRollCall(r.Task, r.RollCall) })
}

func reportError(t *tx, r *pb.ReportErrorRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.ReportErrorResponse{}, func(j *collective.Job) error {
		return j.ReportError(t.now, r.Task, r.Generation, r.Message)
	})
}

func addDevices(t *tx, r *pb.AddDevicesRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.AddDevicesResponse{}, func(j *collective.Job) error { return j.AddDevices(r.Task, r.Devices) })
}

func evictTask(t *tx, r *pb.EvictTaskRequest) (outcome, error) {
	return onTask(t, r.Task, &pb.EvictTaskResponse{}, func(j *collective.Job) error {
		return j.Evict(t.now, r.Task, cause.ByOperator.With(), cause.Text(r.Reason))
	})
}

func abortJob(t *tx, r *pb.AbortJobRequest) (outcome, error) {
	return done(&pb.AbortJobResponse{}), changeJob(t, r.Job, func(j *collective.Job) error { return j.Abort(t.now, r.Reason) })
}

func deleteJob(t *tx, request *pb.DeleteJobRequest) (outcome, error) {
	j, _, err := jobs.get(t.state, request.Job)
	if err != nil {
		return outcome{}, err
	}
	gone, err := j.Dissolve(request.Force)
	if err != nil {
		return outcome{}, err
	}
	t.noteTasks(request.Job, gone)
	return done(&pb.DeleteJobResponse{}), jobs.remove(t, request.Job)
}
