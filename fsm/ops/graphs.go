package fsm

import (
	"cmp"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/collective"
	"github.com/dfnode/dfnode/dataflow/graph"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/record"
)

// graphs holds the steps too. One that has a job is owned by it, and advances whenever its roster changes.
const graphs kind[graphObject] = "graph"

var graphMethods = []method{
	write(pb.GraphService_CreateGraph_FullMethodName, stores, createGraph),
	write(pb.GraphService_StartStep_FullMethodName, stores, startStep),
	write(pb.GraphService_RenewGraph_FullMethodName, free, renewGraph),
	write(pb.GraphService_DeleteGraph_FullMethodName, free, deleteGraph),
	write(pb.GraphService_ClaimNode_FullMethodName, fetches, claimNode),
	write(pb.GraphService_CompleteNode_FullMethodName, free, completeNode),
	write(pb.GraphService_FailNode_FullMethodName, free, failNode),
	write(pb.GraphService_ExtendClaim_FullMethodName, free, extendClaim),
	write(pb.GraphService_WaitGraph_FullMethodName, free, waitGraph),
	write(pb.GraphService_AddFunction_FullMethodName, stores, addFunction),
	write(pb.GraphService_RemoveFunction_FullMethodName, free, removeFunction),
	read(pb.GraphService_GetGraph_FullMethodName, getGraph),
	read(pb.GraphService_WatchGraph_FullMethodName, watchGraph),
	read(pb.GraphService_ListGraphs_FullMethodName, listGraphs),
	read(pb.GraphService_ListGraphNodes_FullMethodName, listGraphNodes),
	read(pb.GraphService_ListGraphEvents_FullMethodName, listGraphEvents),
	read(pb.GraphService_GetFunction_FullMethodName, getFunction),
	read(pb.GraphService_ListFunctions_FullMethodName, listFunctions),
}

type graphObject struct{ *graph.Run }

func loadGraph(r *record.Reader) object { return graphObject{graph.Load(r)} }

func (g graphObject) copy() object { return graphObject{g.Copy()} }

func (g graphObject) shared() sharedPart { return g.Layout() }

// under returns the run to be changed, under the rules of the state's level.
func (g graphObject) under(t *tx) *graph.Run {
	g.Causes = t.causeForm()
	return g.Run
}

func (g graphObject) withdraw(_ *tx, ticket uint64) string { return g.Withdraw(ticket) }

func (g graphObject) restored(*tx) { g.Recall() }

func (g graphObject) advance(t *tx) {
	roster := t.roster(g.Job())
	if j, has := roster.(*collective.Job); has && j.Unsettled() {
		return // the job has yet to say which tasks changed, and touches the graph when it does
	}
	effects := g.under(t).Advance(t.now, roster, t.claimIssuer())
	for _, answer := range effects.Answers {
		if answer.Err != nil {
			t.answer(answer.Ticket, Failure(answer.Err))
		} else {
			t.answer(answer.Ticket, respond(answer.Response))
		}
	}
	if effects.Ended {
		t.removeObject(graphs.key(g.Name))
	}
}

// freeClaimBytes lets a full cluster start the nodes that take little.
const freeClaimBytes = 1 << 10

// claimIssuer serves one advance, whose replies are not in the state's bytes until it is over.
func (t *tx) claimIssuer() graph.Issuer {
	var promised int64
	return func(reply *pb.ClaimNodeResponse) (uint64, error) {
		replyBytes := t.atLevel(respond(reply)).size - replyOverhead
		if replyBytes > freeClaimBytes {
			if err := t.roomFor(promised + replyBytes); err != nil {
				return 0, err
			}
		}
		promised += replyBytes
		return t.nextRevision(), nil
	}
}

// roster returns nil if there is no such job.
func (s *state) roster(job string) graph.Roster {
	if job != "" {
		if j, _, err := jobs.get(s, job); err == nil {
			return j.Job
		}
	}
	return nil
}

// checkFree fails unless an object could be made under the name.
func (k kind[T]) checkFree(s *state, name string) error {
	if _, taken := s.objects.Get(k.key(name)); taken {
		return fault.Exists.Errorf("%s %q exists already", string(k), name)
	}
	return wire.CheckName(string(k), name)
}

func createGraph(t *tx, r *pb.CreateGraphRequest) (outcome, error) {
	if err := graphs.checkFree(t.state, r.Name); err != nil {
		return outcome{}, err
	}
	layout, err := t.compile(r.Nodes)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.CreateGraphResponse{}), t.startRun(layout, graph.Definition{Name: r.Name, Options: r.Options, Arguments: r.Arguments})
}

func startStep(t *tx, r *pb.StartStepRequest) (outcome, error) {
	f, _, err := functions.get(t.state, r.Function)
	if err := cmp.Or(graphs.checkFree(t.state, r.Name), err); err != nil {
		return outcome{}, err
	}
	definition := graph.Definition{Name: r.Name, Function: r.Function, Options: r.Options, Arguments: r.Arguments}
	return done(&pb.StartStepResponse{}), t.startRun(f.layout, definition)
}

func (t *tx) startRun(layout *graph.Layout, d graph.Definition) error {
	var owner string
	if job := d.Job(); job != "" {
		if j, _, err := jobs.get(t.state, job); err != nil || !j.Exists() {
			return jobs.missing(job)
		}
		owner = jobs.key(job)
	}
	run, err := graph.Start(t.now, layout, d, t.roster(d.Job()))
	if err != nil {
		return err
	}
	return graphs.create(t, d.Name, graphObject{run}, owner)
}

func renewGraph(t *tx, r *pb.RenewGraphRequest) (outcome, error) {
	g, err := graphs.edit(t, r.Name)
	if err == nil {
		g.Renew(t.now)
	}
	return done(&pb.RenewGraphResponse{}), err
}

func deleteGraph(t *tx, r *pb.DeleteGraphRequest) (outcome, error) {
	return done(&pb.DeleteGraphResponse{}), graphs.remove(t, r.Name)
}

func claimNode(t *tx, r *pb.ClaimNodeRequest) (outcome, error) {
	claimant := graph.Claimant{Worker: r.Worker, Task: r.Task.GetName(), Incarnation: r.Task.GetIncarnation(), Device: r.Device}
	g, err := graphs.edit(t, r.Name)
	timeout, timeoutErr := wire.Duration("timeout", r.Timeout)
	var leaseErr error
	if r.Lease != nil {
		claimant.Lease, leaseErr = wire.PositiveDuration("lease", r.Lease)
	}
	if err := cmp.Or(err, timeoutErr, leaseErr); err != nil {
		return outcome{}, err
	}
	if g.Records() {
		if err := t.roomFor(0); err != nil {
			return outcome{}, err
		}
	}
	return parked(graphs.key(r.Name), timeout), g.Claim(t.ticket(), r.Task.GetJob(), claimant, t.roster(g.Job()))
}

// completeNode checks for room itself, so that a full cluster still finishes the nodes that store nothing.
func completeNode(t *tx, r *pb.CompleteNodeRequest) (outcome, error) {
	g, err := graphs.edit(t, r.Name)
	if err == nil && len(r.Values) > 0 {
		err = t.roomForGrowth(r, graph.OutputGrowth(r.Values))
	} else if err == nil {
		if passed := g.PassedBytes(r.Node, r.Token); passed > 0 {
			err = t.roomFor(passed)
		}
	}
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.CompleteNodeResponse{}), g.Complete(t.now, r.Node, r.Token, r.Branch, r.Values)
}

func failNode(t *tx, r *pb.FailNodeRequest) (outcome, error) {
	g, err := graphs.edit(t, r.Name)
	if err != nil {
		return outcome{}, err
	}
	return done(&pb.FailNodeResponse{}), g.under(t).Fail(t.now, r.Node, r.Token, r.Message, r.Retry)
}

func extendClaim(t *tx, r *pb.ExtendClaimRequest) (outcome, error) {
	g, err := graphs.edit(t, r.Name)
	duration, durationErr := wire.PositiveDuration("duration", r.Duration)
	if err := cmp.Or(err, durationErr); err != nil {
		return outcome{}, err
	}
	return done(&pb.ExtendClaimResponse{}), g.Extend(r.Node, r.Token, t.now+duration)
}

func waitGraph(t *tx, r *pb.WaitGraphRequest) (outcome, error) {
	g, err := graphs.edit(t, r.Name)
	timeout, timeoutErr := wire.Duration("timeout", r.Timeout)
	if err := cmp.Or(err, timeoutErr); err != nil {
		return outcome{}, err
	}
	g.Wait(t.ticket())
	return parked(graphs.key(r.Name), timeout), nil
}
