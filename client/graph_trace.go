package client

import (
	"cmp"
	"container/heap"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// WriteTrace writes who ran each node when, as Chrome trace JSON for Perfetto. Each worker is a process,
// and the graph's nodes are under "metadata". It fails with [ErrConflict] unless the graph has RecordMetadata.
func (g *Graph) WriteTrace(ctx context.Context, w io.Writer) error {
	info, err := g.Info(ctx)
	if err != nil {
		return err
	}
	if !info.Options.RecordMetadata {
		return publicError(fault.Precondition.Errorf("graph %q has no trace: it was not started with the option to record metadata", g.name))
	}
	events, err := collect(g.Events(ctx))
	if err != nil {
		return err
	}
	statuses, err := collect(g.Nodes(ctx, NodesOptions{}))
	if err != nil {
		return err
	}
	nodes := make([]GraphNode, len(statuses))
	for i, status := range statuses {
		nodes[i] = status.GraphNode
	}
	return json.NewEncoder(w).Encode(map[string]any{
		"traceEvents": traceEvents(events, nodes), "displayTimeUnit": "ms",
		"metadata": map[string]any{"graph": info.Name, "function": info.Function, "nodes": nodes},
	})
}

type traceEvent struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Phase    string         `json:"ph"`
	Start    int64          `json:"ts"`
	Duration int64          `json:"dur"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Args     map[string]any `json:"args"`
}

// track is a worker in a trace. Slices of one thread may not overlap, so it has as many as it needs.
type track struct {
	process int
	threads threadHeap
}

func (t *track) threadFor(e GraphEvent) int {
	if len(t.threads) == 0 || t.threads[0].busyUntil > e.Start {
		heap.Push(&t.threads, thread{len(t.threads) + 1, e.Start + e.Duration})
		return len(t.threads)
	}
	number := t.threads[0].number
	t.threads[0].busyUntil = e.Start + e.Duration
	heap.Fix(&t.threads, 0)
	return number
}

type thread struct {
	number    int
	busyUntil time.Duration
}

// threadHeap has the thread that is free first on top.
type threadHeap []thread

func (h *threadHeap) Len() int      { return len(*h) }
func (h *threadHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *threadHeap) Push(t any)    { *h = append(*h, t.(thread)) }

func (h *threadHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.busyUntil, b.busyUntil), cmp.Compare(a.number, b.number)) < 0
}

func (h *threadHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func traceEvents(events []GraphEvent, nodes []GraphNode) []traceEvent {
	events = slices.DeleteFunc(events, func(e GraphEvent) bool {
		return e.Kind != GraphEventCompleted && e.Kind != GraphEventFailed && e.Kind != GraphEventLost
	})
	slices.SortStableFunc(events, func(a, b GraphEvent) int { return cmp.Compare(a.Start, b.Start) })
	byName := make(map[string]GraphNode, len(nodes))
	for _, node := range nodes {
		byName[node.Name] = node
	}
	trace, tracks := []traceEvent{}, map[string]*track{}
	for _, e := range events {
		t := tracks[e.Worker]
		if t == nil {
			t = &track{process: len(tracks) + 1}
			tracks[e.Worker] = t
			trace = append(trace, traceEvent{
				Name: "process_name", Phase: "M", Process: t.process, Args: map[string]any{"name": cmp.Or(e.Worker, "unnamed workers")},
			})
		}
		node, start := byName[e.Node], e.Start.Truncate(time.Microsecond)
		args := map[string]any{"outcome": e.Kind, "attempt": e.Attempt}
		for key, text := range map[string]string{"device": e.Device, "op": node.Op, "source": node.Source, "message": e.Message} {
			if text != "" {
				args[key] = text
			}
		}
		trace = append(trace, traceEvent{
			Name: e.Node, Category: string(node.Kind), Phase: "X", Process: t.process, Thread: t.threadFor(e), Args: args,
			Start: start.Microseconds(), Duration: (e.Start + e.Duration - start).Microseconds(),
		})
	}
	return trace
}
