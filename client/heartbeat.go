package client

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/dial"
)

// firstBeatInterval serves until the leader has named one.
const firstBeatInterval = time.Second

// Heartbeat is the leader's answer to a heartbeat.
type Heartbeat struct {
	// Gone holds the tasks that are no longer in their jobs. Later heartbeats leave them out.
	Gone []*Task
	// Gossiping says that gossip watches every task, so that heartbeats are rare.
	Gossiping bool
	// GossipProblem says why the leader cannot use a task's gossip address, if that is so.
	GossipProblem string
}

// Heartbeats keeps tasks alive for as long as the loop over it runs, and yields each answer. One
// heartbeat covers them all, at the pace that the leader sets. It ends when all are gone, or with an
// error. Package worker does this for its task.
func (c *Client) Heartbeats(ctx context.Context, tasks ...*Task) iter.Seq2[Heartbeat, error] {
	return func(yield func(Heartbeat, error) bool) {
		live := slices.Clone(tasks)
		p := &pulse{ids: taskIDs(live), interval: firstBeatInterval, answered: time.Now(), changed: make(chan struct{}, 1)}
		var hedging sync.WaitGroup
		defer hedging.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		hedging.Go(func() { p.hedge(ctx, c) })
		for hold := false; len(live) > 0; hold = true {
			response, err := invoke[pb.HeartbeatResponse](ctx, c, pb.LivenessService_Heartbeat_FullMethodName, &pb.HeartbeatRequest{Tasks: p.ids, Hold: hold})
			if err != nil {
				yield(Heartbeat{}, err)
				return
			}
			beat := Heartbeat{Gossiping: response.GetGossiping(), GossipProblem: response.GetGossipProblem()}
			if len(response.GetGone()) > 0 {
				live, beat.Gone = splitGone(live, response.GetGone())
				p.mu.Lock()
				p.ids = taskIDs(live)
				p.mu.Unlock()
			}
			if p.note(response); !yield(beat, nil) {
				return
			}
		}
	}
}

func taskIDs(tasks []*Task) []*pb.TaskID {
	return convertAll(tasks, func(t *Task) *pb.TaskID { return t.id })
}

func splitGone(tasks []*Task, ids []*pb.TaskID) (live, gone []*Task) {
	key := func(id *pb.TaskID) [3]any { return [3]any{id.GetJob(), id.GetName(), id.GetIncarnation()} }
	named := map[[3]any]bool{}
	for _, id := range ids {
		named[key(id)] = true
	}
	for _, task := range tasks {
		if named[key(task.id)] {
			gone = append(gone, task)
		} else {
			live = append(live, task)
		}
	}
	return live, gone
}

// pulse knows when a heartbeat is overdue.
type pulse struct {
	changed chan struct{} // the pace has

	mu        sync.Mutex
	ids       []*pb.TaskID
	interval  time.Duration
	gossiping bool
	answered  time.Time
}

func (p *pulse) note(response *pb.HeartbeatResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answered = time.Now()
	if interval := response.GetInterval().AsDuration(); interval > 0 && (interval != p.interval || response.GetGossiping() != p.gossiping) {
		p.interval, p.gossiping = interval, response.GetGossiping()
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// hedge sends an overdue heartbeat through whichever node answers. The stream may be slow to give up
// on a frozen leader, or be busy with large writes, while the next leader counts the silence.
func (p *pulse) hedge(ctx context.Context, c *Client) {
	for ctx.Err() == nil {
		p.mu.Lock()
		request, limit, wait := &pb.HeartbeatRequest{Tasks: p.ids}, 2*p.interval, 2*p.interval-time.Since(p.answered)
		var overdue <-chan time.Time
		if !p.gossiping {
			overdue = time.After(wait)
		}
		p.mu.Unlock()
		select {
		case <-overdue:
		case <-p.changed:
			continue
		case <-ctx.Done():
			return
		}
		if wait > 0 {
			continue // an answer may have come meanwhile
		}
		if !c.hedging.TryLock() {
			select {
			case <-time.After(limit / 2):
			case <-ctx.Done():
			}
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, max(limit, time.Second))
		response, _, err := dial.First(attempt, c.nodes, func(ctx context.Context, conn *grpc.ClientConn) (*pb.HeartbeatResponse, error) {
			return pb.NewLivenessServiceClient(conn).Heartbeat(ctx, request)
		}, func(error) {})
		c.hedging.Unlock()
		if cancel(); err == nil {
			p.note(response)
		}
	}
}
