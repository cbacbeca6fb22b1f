package ops

import (
	"cmp"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/dataflow/graph"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
)

// graphs holds the steps too. One that has a job is owned by it, and advances whenever its roster changes.
const graphs fsm.Kind[graphObject] = "graph"

var graphMethods = []fsm.Method{
	fsm.Write(createGraph),
	fsm.Write(startStep),
	fsm.Write(renewGraph),
	fsm.Write(deleteGraph),
	fsm.Write(claimNode),
	fsm.Write(completeNode),
	fsm.Write(failNode),
	fsm.Write(extendClaim),
	fsm.Write(waitGraph),
	fsm.Write(addFunction),
	fsm.Write(removeFunction),
	fsm.Read(getGraph),
	fsm.Read(watchGraph),
	fsm.Read(listGraphs),
	fsm.Read(listGraphNodes),
	fsm.Read(listGraphEvents),
	fsm.Read(getFunction),
	fsm.Read(listFunctions),
}

type graphObject struct{ *graph.Run }

func loadGraph(r *record.Reader) fsm.Object { return graphObject{graph.Load(r)} }

func (g graphObject) Clone() fsm.Object { return graphObject{g.Copy()} }

func (g graphObject) Shared() fsm.SharedPart { return g.Layout() }

// under returns the run to be changed, under the rules of the state's level.
func (g graphObject) under(t *fsm.Tx) *graph.Run {
	g.Causes = causeForm(t.State)
	return g.Run
}

func (g graphObject) Forget(_ *fsm.Tx, ticket uint64) string { return g.Withdraw(ticket) }

func (g graphObject) AfterRestore(*fsm.Tx) { g.Recall() }

func (g graphObject) Proceed(t *fsm.Tx) {
	roster := rosterOf(t.State, g.Job())
	if j, has := roster.(*collective.Job); has && j.Unsettled() {
		return // the job has yet to say which tasks changed, and touches the graph when it does
	}
	effects := g.under(t).Advance(t.Now, roster, claimIssuer(t))
	for _, answer := range effects.Answers {
		if answer.Err != nil {
			t.Answer(answer.Ticket, fsm.Failure(answer.Err))
		} else {
			t.Answer(answer.Ticket, fsm.Respond(answer.Response))
		}
	}
	if effects.Ended {
		t.RemoveObject(graphs.Key(g.Name))
	}
}

// freeClaimBytes lets a full cluster start the nodes that take little.
const freeClaimBytes = 1 << 10

// claimIssuer serves one advance, whose replies are not in the state's bytes until it is over.
func claimIssuer(t *fsm.Tx) graph.Issuer {
	var promised int64
	return func(reply *pb.ClaimNodeResponse) (uint64, error) {
		replyBytes := t.ResponseSize(reply)
		if replyBytes > freeClaimBytes {
			if err := t.RoomFor(promised + replyBytes); err != nil {
				return 0, err
			}
		}
		promised += replyBytes
		return t.NextRevision(), nil
	}
}

// rosterOf returns nil if there is no such job.
func rosterOf(s *fsm.State, job string) graph.Roster {
	if job != "" {
		if j, _, err := jobs.Get(s, job); err == nil {
			return j.Job
		}
	}
	return nil
}

func createGraph(t *fsm.Tx, r *pb.CreateGraphRequest) (fsm.Outcome, error) {
	if err := graphs.CheckFree(t.State, r.Name); err != nil {
		return fsm.Outcome{}, err
	}
	layout, err := compile(t, r.Nodes)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.CreateGraphResponse{}), startRun(t, layout, graph.Definition{Name: r.Name, Options: r.Options, Arguments: r.Arguments})
}

func startStep(t *fsm.Tx, r *pb.StartStepRequest) (fsm.Outcome, error) {
	f, _, err := functions.Get(t.State, r.Function)
	if err := cmp.Or(graphs.CheckFree(t.State, r.Name), err); err != nil {
		return fsm.Outcome{}, err
	}
	definition := graph.Definition{Name: r.Name, Function: r.Function, Options: r.Options, Arguments: r.Arguments}
	return fsm.Done(&pb.StartStepResponse{}), startRun(t, f.layout, definition)
}

func startRun(t *fsm.Tx, layout *graph.Layout, d graph.Definition) error {
	var owner string
	if job := d.Job(); job != "" {
		if j, _, err := jobs.Get(t.State, job); err != nil || !j.Exists() {
			return jobs.Missing(job)
		}
		owner = jobs.Key(job)
	}
	run, err := graph.Start(t.Now, layout, d, rosterOf(t.State, d.Job()))
	if err != nil {
		return err
	}
	return graphs.Create(t, d.Name, graphObject{run}, owner)
}

func renewGraph(t *fsm.Tx, r *pb.RenewGraphRequest) (fsm.Outcome, error) {
	g, err := graphs.Edit(t, r.Name)
	if err == nil {
		g.Renew(t.Now)
	}
	return fsm.Done(&pb.RenewGraphResponse{}), err
}

func deleteGraph(t *fsm.Tx, r *pb.DeleteGraphRequest) (fsm.Outcome, error) {
	return fsm.Done(&pb.DeleteGraphResponse{}), graphs.Remove(t, r.Name)
}

func claimNode(t *fsm.Tx, r *pb.ClaimNodeRequest) (fsm.Outcome, error) {
	claimant := graph.Claimant{Worker: r.Worker, Task: r.Task.GetName(), Incarnation: r.Task.GetIncarnation(), Device: r.Device}
	g, err := graphs.Edit(t, r.Name)
	timeout, timeoutErr := wire.Duration("timeout", r.Timeout)
	var leaseErr error
	if r.Lease != nil {
		claimant.Lease, leaseErr = wire.PositiveDuration("lease", r.Lease)
	}
	if err := cmp.Or(err, timeoutErr, leaseErr); err != nil {
		return fsm.Outcome{}, err
	}
	if g.Records() {
		if err := t.RoomFor(0); err != nil {
			return fsm.Outcome{}, err
		}
	}
	return fsm.Parked(graphs.Key(r.Name), timeout), g.Claim(t.Ticket(), r.Task.GetJob(), claimant, rosterOf(t.State, g.Job()))
}

// completeNode checks for room itself, so that a full cluster still finishes the nodes that store nothing.
func completeNode(t *fsm.Tx, r *pb.CompleteNodeRequest) (fsm.Outcome, error) {
	g, err := graphs.Edit(t, r.Name)
	if err == nil && len(r.Values) > 0 {
		err = t.RoomForGrowth(r, graph.OutputGrowth(r.Values))
	} else if err == nil {
		if passed := g.PassedBytes(r.Node, r.Token); passed > 0 {
			err = t.RoomFor(passed)
		}
	}
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.CompleteNodeResponse{}), g.Complete(t.Now, r.Node, r.Token, r.Branch, r.Values)
}

func failNode(t *fsm.Tx, r *pb.FailNodeRequest) (fsm.Outcome, error) {
	g, err := graphs.Edit(t, r.Name)
	if err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.FailNodeResponse{}), g.under(t).Fail(t.Now, r.Node, r.Token, r.Message, r.Retry)
}

func extendClaim(t *fsm.Tx, r *pb.ExtendClaimRequest) (fsm.Outcome, error) {
	g, err := graphs.Edit(t, r.Name)
	duration, durationErr := wire.PositiveDuration("duration", r.Duration)
	if err := cmp.Or(err, durationErr); err != nil {
		return fsm.Outcome{}, err
	}
	return fsm.Done(&pb.ExtendClaimResponse{}), g.Extend(r.Node, r.Token, t.Now+duration)
}

func waitGraph(t *fsm.Tx, r *pb.WaitGraphRequest) (fsm.Outcome, error) {
	g, err := graphs.Edit(t, r.Name)
	timeout, timeoutErr := wire.Duration("timeout", r.Timeout)
	if err := cmp.Or(err, timeoutErr); err != nil {
		return fsm.Outcome{}, err
	}
	g.Wait(t.Ticket())
	return fsm.Parked(graphs.Key(r.Name), timeout), nil
}
