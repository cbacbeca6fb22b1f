package fsm

import (
	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
)

// stepRendezvous are named after their steps. A job holds its own.
const stepRendezvous kind[rendezvousObject] = "rendezvous of step"

type rendezvousObject struct{ *collective.Rendezvous }

func loadRendezvous(r *record.Reader) object { return rendezvousObject{collective.LoadRendezvous(r)} }

func (r rendezvousObject) copy() object { return rendezvousObject{r.Copy()} }

func (r rendezvousObject) withdraw(_ *tx, ticket uint64) string { return r.Withdraw(ticket) }

func (rendezvousObject) restored(*tx) {}

func (r rendezvousObject) advance(t *tx) {
	r.serve(t, t.gate())
	t.answerAll(r.Advance())
}

func (r rendezvousObject) serve(t *tx, gate consume.Gate) { t.answerAll(r.Serve(gate)) }

type rendezvousRequest interface {
	GetStore() *pb.StoreID
	GetStep() string
}

// changeRendezvous changes that of a job's store or of a step, and returns the key of its object.
func changeRendezvous(t *tx, request rendezvousRequest, inJob func(*collective.Job) error, inStep func(*collective.Rendezvous) error) (string, error) {
	job, step := request.GetStore().GetJob(), request.GetStep()
	if step == "" {
		return jobs.key(job), changeAnyJob(t, job, inJob)
	}
	if request.GetStore() != nil {
		return "", fault.Invalid.Errorf("a rendezvous is that of a store or of a step, and the call names both")
	}
	if r, err := stepRendezvous.edit(t, step); err == nil {
		return stepRendezvous.key(step), inStep(r.Rendezvous)
	}
	created := rendezvousObject{new(collective.Rendezvous)}
	owner, err := t.stepOwner(step)
	if err == nil {
		err = inStep(created.Rendezvous)
	}
	if err != nil {
		return "", err
	}
	return stepRendezvous.key(step), stepRendezvous.create(t, step, created, owner)
}

func sendTensor(t *tx, r *pb.SendTensorRequest) (outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.Send(t.now, r.Store, r.Key, r.Tensor) },
		func(s *collective.Rendezvous) error { return s.Send(r.Key, r.Tensor) })
	return done(&pb.SendTensorResponse{}), err
}

func receiveTensor(t *tx, r *pb.ReceiveTensorRequest, limit consume.Limit) (outcome, error) {
	timeout, err := wire.Duration("timeout", r.Timeout)
	if err != nil {
		return outcome{}, err
	}
	var received *pb.Tensor
	key, err := changeRendezvous(t, r, func(j *collective.Job) (err error) {
		received, err = j.Receive(t.now, t.ticket(), r.Store, r.Key, limit)
		return err
	}, func(s *collective.Rendezvous) (err error) {
		received, err = s.Receive(t.ticket(), r.Key, limit)
		return err
	})
	if received == nil {
		return parked(key, timeout), err
	}
	return done(&pb.ReceiveTensorResponse{Tensor: received}), err
}

func abortRendezvous(t *tx, r *pb.AbortRendezvousRequest) (outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.AbortRendezvous(t.now, r.Store, r.Reason) },
		func(s *collective.Rendezvous) error { s.Abort(r.Reason, t.causeForm()); return nil })
	return done(&pb.AbortRendezvousResponse{}), err
}

func resetRendezvous(t *tx, r *pb.ResetRendezvousRequest) (outcome, error) {
	_, err := changeRendezvous(t, r,
		func(j *collective.Job) error { return j.ResetRendezvous(t.now, r.Store, r.Prefix) },
		func(s *collective.Rendezvous) error { s.Reset(r.Prefix); return nil })
	return done(&pb.ResetRendezvousResponse{}), err
}
