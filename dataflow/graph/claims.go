package graph

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/cause"
)

const (
	defaultLease    = time.Minute
	maxMessageBytes = 1024
)

// Claim puts a claimant in line under its ticket. Job is that of its task, if it names one.
func (r *Run) Claim(ticket uint64, job string, c Claimant, roster Roster) (err error) {
	c.Worker, c.Lease = cmp.Or(c.Worker, c.Task), cmp.Or(c.Lease, defaultLease)
	switch asTask := job != "" || c.Task != ""; {
	case !asTask && c.Device != "":
		err = fault.Invalid.Errorf("only a task has devices, so a claim for device %.300q must name one", c.Device)
	case !asTask:
	case r.Options.Job == "":
		err = fault.Invalid.Errorf("graph %q has no job, so its nodes cannot be claimed as a task", r.Name)
	case job != r.Options.Job:
		err = fault.Invalid.Errorf("graph %q belongs to job %q, not %.300q", r.Name, r.Options.Job, job)
	default:
		c.Incarnation, err = r.admit(c, roster)
	}
	if err == nil && c.Worker != "" {
		err = wire.CheckName("worker", c.Worker)
	}
	if err != nil {
		return err
	}
	if r.line.add(ticket, c); c.Task != "" {
		r.offer(c, roster)
	}
	return nil
}

// offer has the next Advance serve the one device of a new claimant's whose ready node comes first.
func (r *Run) offer(c Claimant, roster Roster) {
	devices := []string{c.Device}
	if c.Device == "" {
		devices = roster.Devices(c.Task)
	}
	var best, head int32
	for _, name := range devices {
		if device := r.layout.deviceNumbers[name]; device != anywhere {
			if node, found := r.queues.first(device); found && (best == anywhere || node < head) {
				best, head = device, node
			}
		}
	}
	if best != anywhere {
		r.unserved = append(r.unserved, best)
	}
}

// grant starts a node that has left a queue, or fails it if its inputs cannot be delivered. If there is
// no room for the reply, it refuses the claimant and puts the node back.
func (r *Run) grant(now time.Duration, ticket uint64, queue, node int32, device string, issue Issuer) {
	if r.crowded.err != nil && r.crowded.node == node { // so that a long line does not gather it again and again
		r.turnAway(ticket, queue)
		return
	}
	defined, edges := r.layout.nodes[node], r.dataInputs(node)
	inputs, tooLarge := r.gather(edges)
	refusal, warning := r.applyPolicy(edges, device)
	if refusal = cmp.Or(tooLarge, refusal); !refusal.IsZero() {
		r.fail(node, "", refusal)
		return
	}
	reply := &pb.ClaimNodeResponse{
		Node:    &pb.GraphNode{Name: defined.Name, Kind: defined.Kind, Op: defined.Op, Device: defined.Device, Source: defined.Source},
		Attempt: r.attempt(node), Inputs: inputs, Arguments: r.Arguments, Device: device,
	}
	token, err := issue(reply)
	if err != nil {
		r.crowded.node, r.crowded.err = node, fmt.Errorf("no room for the inputs of %s of graph %q: %w", r.layout.mention(node), r.Name, err)
		r.turnAway(ticket, queue)
		return
	}
	claimant, _ := r.line.remove(ticket)
	claimant.Device = device
	c := claim{Claimant: claimant, token: token, since: now, deadline: now + claimant.Lease}
	r.marks.move(node, started)
	r.hold(node, c)
	if r.Options.LogPlacement {
		r.record(now, placedEvent, node, c, placementNote(defined.Device, device))
	}
	if !warning.IsZero() {
		r.record(now, copiedEvent, node, c, warning)
	}
	reply.Token, reply.Lease = token, durationpb.New(c.Lease)
	r.answers = append(r.answers, Answer{Ticket: ticket, Response: reply})
}

func (r *Run) turnAway(ticket uint64, queue int32) {
	r.queues.add(queue, r.crowded.node)
	r.dismiss(ticket, r.crowded.err)
}

func (r *Run) find(name string) (int32, error) {
	node, found := r.layout.byName[name]
	if !found {
		return 0, fault.NotFound.Errorf("graph %q has no node %.300q", r.Name, name)
	}
	return node, nil
}

// claimed finds the node that a token holds.
func (r *Run) claimed(name string, token uint64) (int32, error) {
	node, err := r.find(name)
	if err != nil {
		return 0, err
	}
	c, held := r.claims.Get(node)
	if held && c.token == token {
		return node, nil
	}
	state := strings.ReplaceAll(wire.EnumWord(r.marks.get(node).state), "_", " ")
	if held {
		state = "claimed under another"
	}
	return 0, fault.LeaseLost.Errorf("token %d does not hold %s of graph %q, which is %s", token, r.layout.mention(node), r.Name, state)
}

// Complete ends a claim with success. Branch is nil unless the node is a switch.
func (r *Run) Complete(now time.Duration, name string, token uint64, branch *int64, values []*pb.Tensor) error {
	node, err := r.claimed(name, token)
	if err != nil {
		return err
	}
	var taken int32
	switch kind := r.layout.nodes[node].Kind; {
	case kind != switchNode && branch != nil:
		return r.layout.invalid(node, "is no switch, so it takes no branch")
	case kind == switchNode && (branch == nil || *branch < 0 || *branch > 1):
		return r.layout.invalid(node, "is a switch, so it needs a branch of 0 or 1")
	case kind == switchNode:
		taken = int32(*branch)
	}
	if len(values) > 0 {
		if err := checkValues("the values of "+r.layout.mention(node), values); err != nil {
			return err
		}
	} else {
		values = r.passedOn(node)
	}
	c := r.release(node)
	if r.Options.RecordMetadata {
		r.record(now, completedEvent, node, c, cause.Cause{})
	}
	r.keep(node, output{c.Device, values})
	r.attempts.Delete(node)
	r.marks.set(node, mark{state: completed, detail: taken})
	r.propagate(node, taken)
	return nil
}

// Fail ends a claim with an error. With retry, the node is offered again if it has attempts left.
func (r *Run) Fail(now time.Duration, name string, token uint64, message string, retry bool) error {
	node, err := r.claimed(name, token)
	if err == nil {
		message = strings.Clone(strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], ""))
		r.giveUp(now, node, failedEvent, cmp.Or(cause.Text(message), cause.NoReason.With()), retry)
	}
	return err
}

// giveUp ends a claim without success.
func (r *Run) giveUp(now time.Duration, node int32, kind pb.GraphEventKind, reason cause.Cause, retry bool) {
	c, attempt := r.release(node), r.attempt(node)
	if r.Options.RecordMetadata {
		r.record(now, kind, node, c, reason)
	}
	switch {
	case !retry:
		r.fail(node, c.Worker, reason)
	case attempt >= r.Options.MaxAttempts:
		r.fail(node, c.Worker, cause.LastAttempt.With(reason, attempt))
	default:
		r.attempts.Set(node, int32(attempt))
		r.marks.move(node, ready)
		r.enqueue(node)
	}
}

// Extend makes a claim last at least until the deadline. It refuses once the run has failed: the holder
// may be waiting for the failed node, and the run's waits are waiting for the holder.
func (r *Run) Extend(name string, token uint64, deadline time.Duration) error {
	node, err := r.claimed(name, token)
	if err != nil {
		return err
	}
	if r.failure != nil {
		return r.failureError()
	}
	c := r.release(node)
	c.deadline = max(c.deadline, deadline)
	r.hold(node, c)
	return nil
}

// Recall offers every started node again, and spends no attempt. It is for when the claims' holders may
// have moved on, as after a restore.
func (r *Run) Recall() {
	for _, node := range r.claims.Keys() {
		r.release(node)
		r.marks.move(node, ready)
		r.enqueue(node)
	}
}
