package leader

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/cluster/liveness"
	"github.com/dfnode/dfnode/fsm"
	"github.com/dfnode/dfnode/internal/rpc/admission"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/faulthook"
	"github.com/dfnode/dfnode/internal/wait"
)

const (
	// requestOverhead is charged for each request and each call in it, so that tiny ones are bounded too.
	requestOverhead = 128
	// Replies to writes share the bytes of replicated state, so only their number is limited.
	maxUnreadReplies = 4 * wire.MaxOpenCalls
	// backlogBytes of unread replies to reads make a client's further reads wait until it collects
	// them. That bounds their memory, and the time that one client's reads take from the commits.
	backlogBytes = 128 << 10
)

// Session is a client's stream at the leader. It ends with the leader's term.
type Session struct {
	committer *committer
	principal string
	ctx       context.Context
	end       context.CancelCauseFunc
	ready     wait.Wakeup
	levels    levelCheck
	// caller is the ID that the log has accepted from this session, if any.
	caller atomic.Uint64
	// watches are its waiting reads by number, under the lock of routes.
	watches map[uint64]*watch
	// deferred are those of them that wait for the client to read, oldest first, under the same lock.
	deferred   []*watch
	heartbeats *liveness.Stream
	// signs is set once its client has said that it answers asks.
	signs atomic.Bool

	mu        sync.Mutex
	outbox    []outgoing
	readBytes int64
	pong      bool
	ask       uint64 // the highest that is yet to be sent
}

// outgoing is a reply, or else a notice about a whole request.
type outgoing struct {
	number uint64
	read   bool
	reply  fsm.Reply
	notice *pb.StreamResponse
}

func (c *committer) open(ctx context.Context, principal string) *Session {
	s := &Session{committer: c, principal: principal, ready: wait.NewWakeup()}
	s.levels.machine, s.levels.holdback = c.machine, c.service.Holdback
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.heartbeats = c.tasks.Open(s.ctx, func(number uint64, reply fsm.Reply) { s.post(outgoing{number: number, read: true, reply: reply}) })
	stop := context.AfterFunc(c.ctx, func() { s.end(fault.NoQuorum.Errorf("the node is no longer the leader")) })
	context.AfterFunc(s.ctx, func() {
		stop()
		s.ready.Signal()
		c.routes.forget(s)
		s.heartbeats.Close()
	})
	return s
}

// Send hands a request to the group commit. It blocks while too much is uncommitted.
func (s *Session) Send(request *pb.StreamRequest) error {
	if request.Signs {
		s.signs.Store(true)
	}
	s.noteAlive(request.Ping, request.Sign)
	if err := s.heartbeats.Take(request); err != nil {
		return err
	}
	if !changesState(request) && len(request.Reads) == 0 {
		return context.Cause(s.ctx)
	}
	if faulthook.Planted(faulthook.TrustsItsLead) && !changesState(request) {
		s.committer.routes.read([]queued{{session: s, request: request}}, 0)
		return nil
	}
	s.levels.withdrawUncovered(request.Writes)
	size := min(int64(proto.Size(request)+requestOverhead*(1+len(request.Writes)+len(request.Reads))), maxQueuedBytes)
	if !s.committer.roomFor(size).TryAcquire(size) {
		if err := s.awaitRoom(size); err != nil {
			return err
		}
	}
	s.committer.enqueue(queued{s, request, size})
	return nil
}

// awaitRoom stands in for the pings that are stuck behind the request, lest either side give up on the other.
func (s *Session) awaitRoom(size int64) error {
	acquired := make(chan error, 1)
	go func() { acquired <- s.committer.roomFor(size).Acquire(s.ctx, size) }()
	ticker := time.NewTicker(clockReading)
	defer ticker.Stop()
	for {
		select {
		case err := <-acquired:
			if err != nil {
				return context.Cause(s.ctx)
			}
			return nil
		case <-ticker.C:
			s.noteAlive(true, 0)
		}
	}
}

// noteAlive notes a request, and answers a ping.
func (s *Session) noteAlive(ping bool, sign uint64) {
	if caller := s.caller.Load(); caller != 0 {
		s.committer.callers.hear(caller, ping, sign)
	}
	if ping {
		s.postAsk(0)
	}
}

// postAsk makes a response due, which carries the ask unless that is zero.
func (s *Session) postAsk(number uint64) {
	s.mu.Lock()
	s.pong, s.ask = true, max(s.ask, number)
	s.mu.Unlock()
	s.ready.Signal()
}

func (s *Session) takeAsk() (number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	number, s.ask = s.ask, 0
	return number
}

// post never blocks, so a client that stops reading slows nobody else.
func (s *Session) post(o outgoing) {
	o.reply = s.levels.explain(o)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.outbox) >= maxUnreadReplies {
		if s.ctx.Err() == nil {
			s.committer.service.Refusals.Add(1)
		}
		s.end(fault.Limit.Errorf("the client has reached the limit of %d unread replies", maxUnreadReplies))
		return
	}
	if o.read {
		s.readBytes += o.reply.Size()
	}
	s.outbox = append(s.outbox, o)
	s.ready.Signal()
}

func (s *Session) backlogged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readBytes > backlogBytes
}

// Recv waits for the next response. Replies are encoded here, off the path of the commits.
func (s *Session) Recv() (*pb.StreamResponse, error) {
	for s.ctx.Err() == nil {
		if items, size, backlogged, due := s.nextItems(); due {
			if err := admission.Reserve(s.ctx, size); err != nil {
				return nil, err
			}
			if backlogged {
				s.committer.routes.resume(s)
			}
			response := encode(items)
			response.Ask = s.takeAsk()
			return response, nil
		}
		<-s.ready
	}
	return nil, context.Cause(s.ctx)
}

// nextItems returns replies that fit one response together, or one notice.
func (s *Session) nextItems() (items []outgoing, size int64, backlogged, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, backlogged := 0, s.readBytes > backlogBytes
	for _, o := range s.outbox {
		if count > 0 && (size+o.reply.Size() > wire.BatchBytes || o.notice != nil || s.outbox[0].notice != nil) {
			break
		}
		count, size = count+1, size+o.reply.Size()
		if o.read {
			s.readBytes -= o.reply.Size()
		}
	}
	if count == len(s.outbox) {
		items, s.outbox = s.outbox, nil
	} else {
		items = slices.Clone(s.outbox[:count])
		clear(s.outbox[:count])
		s.outbox = s.outbox[count:]
	}
	due, s.pong = s.pong || count > 0, false
	return items, size, backlogged, due
}

func encode(items []outgoing) *pb.StreamResponse {
	response := &pb.StreamResponse{}
	for _, o := range items {
		switch {
		case o.notice != nil:
			return o.notice
		case o.read:
			response.Reads = append(response.Reads, o.reply.Encode(o.number))
		default:
			response.Writes = append(response.Writes, o.reply.Encode(o.number))
		}
	}
	return response
}
