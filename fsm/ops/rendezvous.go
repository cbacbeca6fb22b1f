package ops

import (
	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/collective/kv"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

// stepRendezvous are named after their steps. A job holds its own.
const stepRendezvous fsm.Kind[rendezvousObject] = "rendezvous of step"

type rendezvousObject struct{ *kv.Rendezvous }

func loadRendezvous(r *record.Reader) fsm.Object { return rendezvousObject{kv.LoadRendezvous(r)} }

func (r rendezvousObject) Clone() fsm.Object { return rendezvousObject{r.Copy()} }

func (r rendezvousObject) Forget(_ *fsm.Tx, ticket uint64) string { return r.Withdraw(ticket) }

func (rendezvousObject) AfterRestore(*fsm.Tx) {}

func (r rendezvousObject) Proceed(t *fsm.Tx) {
	r.ServeWaits(t, t.Gate())
	t.AnswerAll(r.Advance())
}

func (r rendezvousObject) ServeWaits(t *fsm.Tx, gate consume.Gate) { t.AnswerAll(r.Serve(gate)) }

type rendezvousRequest interface {
	GetStore() *pb.StoreID
	GetStep() string
}

// changeRendezvous changes that of a job's store or of a step, and returns the key of its object.
func changeRendezvous(t *fsm.Tx, request rendezvousRequest, inJob func(*collective.Job) error, inStep func(*kv.Rendezvous) error) (string, error) {
	job, step := request.GetStore().GetJob(), request.GetStep()
	if step == "" {
		return jobs.Key(job), changeAnyJob(t, job, inJob)
	}
	if request.GetStore() != nil {
		return "", fault.Invalid.Errorf("a rendezvous is that of a store or of a step, and the call names both")
	}
	if r, err := stepRendezvous.Edit(t, step); err == nil {
		return stepRendezvous.Key(step), inStep(r.Rendezvous)
	}
	created := rendezvousObject{new(kv.Rendezvous)}
	owner, err := stepOwner(t, step)
	if err == nil {
		err = inStep(created.Rendezvous)
	}
	if err != nil {
		return "", err
	}
	return stepRendezvous.Key(step), stepRendezvous.Create(t, step, created, owner)
}

func sendTensor(t *fsm.Tx, r *pb.SendTensorRequest) (fsm.Outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.Send(t.Now, r.Store, r.Key, r.Tensor) },
		func(s *kv.Rendezvous) error { return s.Send(r.Key, r.Tensor) })
	return fsm.Done(&pb.SendTensorResponse{}), err
}

func receiveTensor(t *fsm.Tx, r *pb.ReceiveTensorRequest, limit consume.Limit) (fsm.Outcome, error) {
	timeout, err := wire.Duration("timeout", r.Timeout)
	if err != nil {
		return fsm.Outcome{}, err
	}
	var received *pb.Tensor
	key, err := changeRendezvous(t, r, func(j *collective.Job) (err error) {
		received, err = j.Receive(t.Now, t.Ticket(), r.Store, r.Key, limit)
		return err
	}, func(s *kv.Rendezvous) (err error) {
		received, err = s.Receive(t.Ticket(), r.Key, limit)
		return err
	})
	if received == nil {
		return fsm.Parked(key, timeout), err
	}
	return fsm.Done(&pb.ReceiveTensorResponse{Tensor: received}), err
}

func abortRendezvous(t *fsm.Tx, r *pb.AbortRendezvousRequest) (fsm.Outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.AbortRendezvous(t.Now, r.Store, r.Reason) },
		func(s *kv.Rendezvous) error { s.Abort(r.Reason, causeForm(t.State)); return nil })
	return fsm.Done(&pb.AbortRendezvousResponse{}), err
}

func resetRendezvous(t *fsm.Tx, r *pb.ResetRendezvousRequest) (fsm.Outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.ResetRendezvous(t.Now, r.Store, r.Prefix) },
		func(s *kv.Rendezvous) error { s.Reset(r.Prefix); return nil })
	return fsm.Done(&pb.ResetRendezvousResponse{}), err
}
