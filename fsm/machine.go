// Package fsm is the replicated state machine: log entries in, replies out.
//
// It keeps the table of callers that makes retries act once, the waits, log time, and the named
// objects, and it saves and restores them. It knows no operation but those on its limits: package ops
// gives it a [Table] of handlers, and they work through [Tx], [State] and [Kind].
//
// Applying an entry depends on nothing but the state and the entry.
//
// This package is a part of the server. Programs use package client.
package fsm

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/statepb"
)

type machine struct {
	mu    sync.Mutex
	state *State
	table *Table
	// maxLevel is the highest format level that it knows.
	maxLevel uint32
	// level is the state's, for those who cannot wait for an entry to be applied.
	level atomic.Uint32
	// viewers wait for an index.
	viewers map[chan *View]uint64
	// counting is tally while the node leads, and otherwise nil.
	tally, counting *tally
}

func newMachine(table *Table, maxLevel uint32) *machine {
	m := &machine{
		state: &State{table: table, limits: defaultLimits}, table: table, maxLevel: maxLevel,
		viewers: map[chan *View]uint64{}, tally: newTally(table),
	}
	m.level.Store(1)
	return m
}

// Encode returns the bytes of an entry for the log. The first is the level that the cluster worked at,
// under which its writes have passed CheckWrite.
func Encode(level uint32, entry *statepb.Entry) ([]byte, error) {
	wordRulings(level, entry.Rulings)
	data := append(make([]byte, 0, 1+proto.Size(entry)), byte(level))
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, entry)
}

// Result is what an entry did, for the leader to pass on.
type Result struct {
	// Receipts has one element for each submission.
	Receipts []Receipt
	// Answers are to this entry's writes, and to earlier ones that it released.
	Answers []Answer
	// Asks want signs of life from callers.
	Asks []Ask
	// Changes wake the reads that wait.
	Changes []Topic
	// Tasks came or went, in this order.
	Tasks []TaskChange
	// Released says that a wait from an earlier entry got what it waited for.
	Released bool
	// LargestRound is the most waits that got one answer together.
	LargestRound int
	// Refusal is why a control had no effect, and Audited the state that an audit is to hash.
	Refusal error
	Audited *View
}

// Receipt says whether a submission was accepted, and under which caller ID.
type Receipt struct {
	Caller uint64
	Err    error
}

// Answer is the reply to a write.
type Answer struct {
	Caller, Number uint64
	Reply          Reply
}

func (m *machine) Apply(index, term uint64, data []byte) (*Result, error) {
	if len(data) == 0 || data[0] == 0 {
		return nil, fmt.Errorf("log entry %d is damaged: it has no format level", index)
	}
	level, entry := uint32(data[0]), &statepb.Entry{}
	if err := m.checkLevel(level); err != nil {
		return nil, err
	}
	if err := wire.UnmarshalSharing(data[1:], entry); err != nil {
		return nil, fmt.Errorf("log entry %d is damaged: %w", index, err)
	}
	if err := checkEntry(entry); err != nil {
		return nil, err
	}
	if entry.Control != nil {
		return m.control(index, term, entry.Control)
	}
	if level < LatestLevel {
		entry = wire.AtLevel(entry, level) // a client's call may have fields that older replicas do not see
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.begin(index, term)
	t := &Tx{State: m.state, result: &Result{}, tally: m.counting, earlierTicket: m.state.lastTicket}
	t.apply(term, entry)
	if t.notCovered != nil && level >= uint32(leaderChecksLevels) {
		return nil, fmt.Errorf("%w: %w", errNotUnderstood, t.notCovered)
	}
	t.tally.entry(t.result)
	m.serveViewers()
	return t.result, nil
}

func (m *machine) Read(call *pb.Call, now time.Duration) (Reply, NotYet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	logged := m.state.Now
	m.state.Now = max(logged, now)
	reply, topics := m.state.read(call)
	if m.state.Now = logged; topics == nil {
		m.counting.call(call.GetMethod(), reply.err)
	}
	return reply, topics
}

func (m *machine) Index() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.index
}

func (m *machine) Size() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.bytes + m.state.upload.bytes
}

func (m *machine) Time() (now, next time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	return s.Now, min(s.callerTimers.Next(), s.objectTimers.Next(), s.waitTimers.Next())
}

func (m *machine) Freeze() *View { return &View{frozenState{m.copyState()}} }

func (m *machine) copyState() *State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.copy()
}

func (m *machine) FreezeAt(ctx context.Context, index uint64) (*View, error) {
	reached := make(chan *View, 1)
	m.mu.Lock()
	m.viewers[reached] = index
	m.serveViewers()
	m.mu.Unlock()
	select {
	case view := <-reached:
		return view, nil
	case <-ctx.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.viewers, reached)
		return nil, ctx.Err()
	}
}

func (m *machine) serveViewers() {
	for reached, index := range m.viewers {
		if index <= m.state.index {
			reached <- &View{frozenState{m.state.copy()}}
			delete(m.viewers, reached)
		}
	}
}
