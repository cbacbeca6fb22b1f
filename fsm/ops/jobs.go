package ops

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/state/cause"
)

var jobMethods = []fsm.Method{
	fsm.Write(createJob),
	fsm.Write(joinJob),
	fsm.Write(finishTask),
	fsm.Write(leaveJob),
	fsm.Write(drainTask),
	fsm.Write(failTask),
	fsm.Write(answerRollCall),
	fsm.Write(reportError),
	fsm.Write(addDevices),
	fsm.Write(evictTask),
	fsm.Write(abortJob),
	fsm.Write(deleteJob),
	fsm.Read(watchTask),
	fsm.Read(getRoster),
	fsm.Read(getJob),
	fsm.Read(watchJob),
	fsm.Read(listJobs),
	fsm.Read(listTasks),
	fsm.Read(listJobEvents),
}

func createJob(t *fsm.Tx, request *pb.CreateJobRequest) (fsm.Outcome, error) {
	var created bool
	err := changeAnyJob(t, request.Job, func(j *collective.Job) (err error) {
		created, err = j.Create(t.Now, request.Spec)
		return err
	})
	return fsm.Done(&pb.CreateJobResponse{Created: created}), err
}

func joinJob(t *fsm.Tx, request *pb.JoinJobRequest) (fsm.Outcome, error) {
	var status *pb.TaskStatus
	err := changeAnyJob(t, request.Task.GetJob(), func(j *collective.Job) error {
		return j.Join(t.Now, request)
	})
	if err == nil {
		t.Settle() // so that the task which completes a job learns its place
		j, _, _ := jobs.Get(t.State, request.Task.Job)
		status, _ = j.Status(request.Task, 0)
	}
	return fsm.Done(&pb.JoinJobResponse{Status: status}), err
}

// onTask runs a change for a task, and replies with an empty response.
func onTask(t *fsm.Tx, id *pb.TaskID, response proto.Message, change func(*collective.Job) error) (fsm.Outcome, error) {
	return fsm.Done(response), changeJob(t, id.GetJob(), change)
}

func finishTask(t *fsm.Tx, r *pb.FinishTaskRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.FinishTaskResponse{}, func(j *collective.Job) error { return j.Finish(t.Now, r.Task, r.Generation) })
}

func leaveJob(t *fsm.Tx, r *pb.LeaveJobRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.LeaveJobResponse{}, func(j *collective.Job) error {
		if r.Unfit != "" && r.Task.GetIncarnation() != 0 && j.Evict(t.Now, r.Task, cause.ByItself.With(), cause.Text(r.Unfit)) == nil {
			return nil
		}
		return j.Leave(t.Now, r.Task, r.Replace)
	})
}

func drainTask(t *fsm.Tx, r *pb.DrainTaskRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.DrainTaskResponse{}, func(j *collective.Job) error { return j.Drain(t.Now, r.Task) })
}

// smallWrite is the size of a write that a job must be able to make, or else it cannot work.
const smallWrite = 1 << 10

func failTask(t *fsm.Tx, r *pb.FailTaskRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.FailTaskResponse{}, func(j *collective.Job) error {
		err := j.Fail(t.Now, r)
		if err == nil && t.ForRunningJob() && t.RoomFor(smallWrite) != nil {
			j.ExcuseFailure(t.Now, cause.NoRoom.With())
		}
		return err
	})
}

func answerRollCall(t *fsm.Tx, r *pb.AnswerRollCallRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.AnswerRollCallResponse{}, func(j *collective.Job) error { return j.AnswerRollCall(r.Task, r.RollCall) })
}

func reportError(t *fsm.Tx, r *pb.ReportErrorRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.ReportErrorResponse{}, func(j *collective.Job) error {
		return j.ReportError(t.Now, r.Task, r.Generation, r.Message)
	})
}

func addDevices(t *fsm.Tx, r *pb.AddDevicesRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.AddDevicesResponse{}, func(j *collective.Job) error { return j.AddDevices(r.Task, r.Devices) })
}

func evictTask(t *fsm.Tx, r *pb.EvictTaskRequest) (fsm.Outcome, error) {
	return onTask(t, r.Task, &pb.EvictTaskResponse{}, func(j *collective.Job) error {
		return j.Evict(t.Now, r.Task, cause.ByOperator.With(), cause.Text(r.Reason))
	})
}

func abortJob(t *fsm.Tx, r *pb.AbortJobRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.AbortJobResponse{}), changeJob(t, r.Job, func(j *collective.Job) error { return j.Abort(t.Now, r.Reason) })
}

func deleteJob(t *fsm.Tx, request *pb.DeleteJobRequest) (fsm.Outcome, error) {
	j, _, err := jobs.Get(t.State, request.Job)
	if err != nil {
		return fsm.Outcome{}, err
	}
	gone, err := j.Dissolve(request.Force)
	if err != nil {
		return fsm.Outcome{}, err
	}
	noteTasks(t, request.Job, gone)
	return fsm.Done(&pb.DeleteJobResponse{}), jobs.Remove(t, request.Job)
}
