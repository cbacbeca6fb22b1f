package graph

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

const (
	defaultAttempts = 3
	maxAttempts     = 1000

	runOverhead = 2048
	entrySize   = 16
)

// Definition is what a run starts with, besides its layout.
type Definition struct {
	Name string
	// Function is empty unless the run is a step.
	Function  string
	Options   *pb.GraphOptions
	Arguments []*pb.Tensor
}

// Job returns the name of the job that the run belongs to, if any.
func (d Definition) Job() string { return cmp.Or(d.Options.GetJob(), d.Options.GetOwner().GetJob()) }

// Run is one pass over a layout.
type Run struct {
	Definition
	// Causes is the form in which new causes are kept. It is not saved, so the run's user sets it before each change.
	Causes cause.Form

	layout           *Layout
	started, expires time.Duration
	// phase is that of the roster at the last review.
	phase   uint64
	failure *failure

	marks   marks
	queues  queues
	outputs btree.Map[int32, output]

	claimTable
	eventLog

	line  line
	waits btree.Set[uint64]
	// bytes is the size of the arguments and outputs.
	bytes int64

	// Since the last Advance: the tasks that changed, the devices whose queues may be served, the node
	// whose claim last found no room, and the answers.
	noticed  []string
	unserved []int32
	crowded  struct {
		node int32
		err  error
	}
	answers []Answer
}

// failure is the first node to have failed for good.
type failure struct {
	node, source, worker string
	message              cause.Cause
}

// Issuer returns the token for a claim, or fails if there is no room to keep its reply.
type Issuer func(reply *pb.ClaimNodeResponse) (token uint64, err error)

// Effects are what the changes of a run mean for others.
type Effects struct {
	Answers []Answer
	// Ended says that its owner or its time is gone, so it must be deleted.
	Ended bool
}

// Answer ends a wait.
type Answer struct {
	Ticket   uint64
	Response proto.Message
	Err      error
}

// Start returns a run whose first nodes are ready. The roster is that of the definition's job, or nil
// if it has none.
func Start(now time.Duration, layout *Layout, d Definition, roster Roster) (*Run, error) {
	options, err := completeOptions(d, roster)
	if err := cmp.Or(wire.CheckName("graph", d.Name), err, checkValues("the arguments", d.Arguments)); err != nil {
		return nil, err
	}
	d.Options = options
	r := newRun(layout, d)
	if err := r.checkDevices(roster); err != nil {
		return nil, err
	}
	r.started = now
	r.Renew(now)
	for _, node := range layout.roots {
		r.marks.set(node, mark{state: ready})
		r.enqueue(node)
	}
	return r, nil
}

func newRun(layout *Layout, d Definition) *Run {
	r := &Run{Definition: d, layout: layout, expires: ordered.Never, bytes: valuesSize(d.Arguments)}
	r.marks.tally[notReady] = int64(len(layout.nodes))
	return r
}

func completeOptions(d Definition, roster Roster) (*pb.GraphOptions, error) {
	o := cmp.Or(proto.CloneOf(d.Options), &pb.GraphOptions{})
	o.Job, o.MaxAttempts = d.Job(), cmp.Or(o.MaxAttempts, defaultAttempts)
	o.InputPolicy = cmp.Or(o.InputPolicy, silent)
	switch {
	case o.MaxAttempts < 1 || o.MaxAttempts > maxAttempts:
		return nil, fault.Invalid.Errorf("max_attempts of %d is outside the limit of 1 to %d", o.MaxAttempts, maxAttempts)
	case o.InputPolicy < silent || o.InputPolicy > silentForInt32:
		return nil, fault.Invalid.Errorf("input policy %d is unknown", o.InputPolicy)
	case o.Owner != nil && (o.Owner.Job != o.Job || o.Job == ""):
		return nil, fault.Invalid.Errorf("the owner must be a task of the graph's job %.300q, not of %.300q", o.Job, o.Owner.Job)
	}
	var ttlErr, ownerErr error
	if o.Ttl != nil {
		_, ttlErr = wire.PositiveDuration("ttl", o.Ttl)
	}
	if o.Owner != nil {
		o.Owner.Incarnation, ownerErr = roster.Incarnation(o.Owner.Name, o.Owner.Incarnation)
	}
	return o, cmp.Or(ttlErr, ownerErr)
}

// Copy returns an independent run, in constant time.
func (r *Run) Copy() *Run {
	c := *r
	c.marks, c.queues, c.outputs = r.marks.copy(), r.queues.copy(), *r.outputs.Copy()
	c.claimTable, c.line, c.waits, c.events = r.copyClaims(), r.line.copy(), *r.waits.Copy(), *r.events.Copy()
	return &c
}

// Layout returns the layout that the run shares.
func (r *Run) Layout() *Layout { return r.layout }

// Size estimates its bytes of memory, without the layout.
func (r *Run) Size() int64 {
	entries := r.queues.nodes.Len() + r.attempts.Len() + r.waits.Len()
	return runOverhead + r.bytes + r.claimBytes + r.eventBytes + r.line.bytes + int64(len(r.layout.nodes)+wideSize*r.marks.wide.Len()+entrySize*entries)
}

// Deadline is when Advance next has work to do, or ordered.Never.
func (r *Run) Deadline() time.Duration { return min(r.expires, r.claimTimers.Next()) }

// Renew starts the run's time to live afresh, if it has one.
func (r *Run) Renew(now time.Duration) {
	if ttl := r.Options.Ttl; ttl != nil {
		r.expires = now + ttl.AsDuration()
	}
}

// Wait holds a call under its ticket until no node is started and no other can start.
func (r *Run) Wait(ticket uint64) { r.waits.Insert(ticket) }

func (r *Run) succeeded() bool {
	return r.marks.tally[completed]+r.marks.tally[dead] == int64(len(r.layout.nodes))
}

// Advance does what is due, and returns the effects of that and of the changes before it.
func (r *Run) Advance(now time.Duration, roster Roster, issue Issuer) Effects {
	end := r.endError(now, roster)
	if end != nil {
		r.dismissLine(end)
		r.answerWaits(end)
	} else {
		r.review(now, roster)
		for node := range r.claimTimers.Due(now) {
			r.giveUp(now, node, lostEvent, cause.LeaseRanOut.With(), true)
		}
		r.serve(now, roster, issue)
		r.conclude()
	}
	effects := Effects{Answers: r.answers, Ended: end != nil}
	r.answers, r.noticed, r.unserved, r.crowded.err = nil, nil, nil, nil
	return effects
}

func (r *Run) endError(now time.Duration, roster Roster) error {
	if now >= r.expires {
		return fault.Deleted.Errorf("graph %q was deleted, since it was not renewed within its ttl of %v", r.Name, r.Options.Ttl.AsDuration())
	}
	if owner := r.Options.Owner; owner != nil {
		if _, err := roster.Incarnation(owner.Name, owner.Incarnation); err != nil {
			return fault.Deleted.Errorf("graph %q was deleted with its owner: %v", r.Name, err)
		}
	}
	return nil
}

// conclude answers the calls that have nothing left to wait for.
func (r *Run) conclude() {
	switch {
	case r.failure != nil:
		err := r.failureError()
		if r.dismissLine(err); r.claims.Len() == 0 {
			r.answerWaits(err)
		}
	case r.succeeded():
		r.dismissLine(fault.Drained.Errorf("graph %q is done: every node is completed or dead", r.Name))
		r.answerWaits(nil)
	}
}

func (r *Run) failureError() error {
	f := r.failure
	return fault.GraphFailed.Errorf("in graph %q, %s failed%s: %s", r.Name, mention(f.node, f.source), onWorker(f.worker), f.message)
}

func onWorker(worker string) string {
	if worker == "" {
		return ""
	}
	return fmt.Sprintf(" on worker %q", worker)
}

func (r *Run) dismissLine(err error) {
	for _, ticket := range r.line.byTicket.Keys() {
		r.dismiss(ticket, err)
	}
}

func (r *Run) dismiss(ticket uint64, err error) {
	r.line.remove(ticket)
	r.answers = append(r.answers, Answer{Ticket: ticket, Err: err})
}

func (r *Run) answerWaits(err error) {
	for ticket := range r.waits.Scan {
		r.answers = append(r.answers, Answer{Ticket: ticket, Response: &pb.WaitGraphResponse{}, Err: err})
	}
	r.waits = btree.Set[uint64]{}
}

// Withdraw forgets a wait, and says what it was waiting for.
func (r *Run) Withdraw(ticket uint64) string {
	tally := r.marks.tally
	progress := fmt.Sprintf("%d started, %d ready and %d not ready", tally[started], tally[ready], tally[notReady])
	if _, claiming := r.line.remove(ticket); !claiming {
		r.waits.Delete(ticket)
		return fmt.Sprintf("graph %q has not finished: its nodes are %s", r.Name, progress)
	}
	if device, node, found := r.queues.firstFrom(anywhere + 1); found {
		progress += fmt.Sprintf("; %s waits for device %q", r.layout.mention(node), r.layout.devices[device])
	}
	return fmt.Sprintf("graph %q has no node for this worker: its nodes are %s", r.Name, progress)
}

// fail ends a node for good. The first failure is the run's.
func (r *Run) fail(node int32, worker string, message cause.Cause) {
	r.marks.set(node, mark{state: failed})
	r.attempts.Delete(node)
	if defined := r.layout.nodes[node]; r.failure == nil {
		r.failure = &failure{defined.Name, defined.Source, worker, r.Causes.Of(message)}
	}
}
