package fsm

import (
	"google.golang.org/grpc/codes"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
)

// unknownMethod stands for a path that no method has, and for that of a wait restored from a snapshot.
const unknownMethod = "unknown"

// Outcomes counts calls by their gRPC code.
type Outcomes [codes.Unauthenticated + 1]uint64

// tally counts what a replica did while its node led. It is not replicated, and the machine's lock
// guards it, so counting takes no atomic operation. A nil tally counts nothing.
type tally struct {
	calls     map[string]*Outcomes
	refused   uint64 // whole requests, at a limit
	evictions uint64
}

func newTally(table *Table) *tally {
	t := &tally{calls: map[string]*Outcomes{unknownMethod: {}}}
	for path := range table.methods {
		t.calls[path] = &Outcomes{}
	}
	return t
}

func (t *tally) call(path string, err error) {
	if t == nil {
		return
	}
	outcomes := t.calls[path]
	if outcomes == nil {
		outcomes = t.calls[unknownMethod]
	}
	code := codes.OK
	if err != nil {
		code = min(fault.From(err).Code, codes.Unauthenticated)
	}
	outcomes[code]++
}

func (t *tally) entry(result *Result) {
	if t == nil {
		return
	}
	for _, receipt := range result.Receipts {
		if fault.Limit.Has(receipt.Err) {
			t.refused++
		}
	}
	for _, change := range result.Tasks {
		if change.Evicted {
			t.evictions++
		}
	}
}

func (m *machine) Count(on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counting = nil; on {
		m.counting = m.tally
	}
}

// Stats is a replica's sizes and counts at one instant.
type Stats struct {
	Limits *pb.Limits
	Usage  *pb.Usage
	Jobs   map[pb.JobState]int64
	Tasks  int64 // that live
	// Calls holds the answered calls by gRPC path.
	Calls map[string]Outcomes
	// Refused counts the calls and requests that met a limit.
	Refused   uint64
	Evictions uint64
	// Gauges has those of the whole state, and those of the first maxGauged objects that have any.
	Gauges []Gauge
}

const maxGauged = 1000

// Gauge is a figure for the metrics. Labels are pairs of a name and a value, and those of an object start with "name".
type Gauge struct {
	Metric, Help string
	Value        float64
	Labels       []string
}

// Gauged is an object with metrics of its own.
type Gauged interface{ Gauges(*State) []Gauge }

func (m *machine) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	limits := m.state.Limits()
	stats := Stats{
		Limits: limits.Limits, Usage: limits.Usage, Jobs: map[pb.JobState]int64{},
		Calls: make(map[string]Outcomes, len(m.tally.calls)), Refused: m.tally.refused, Evictions: m.tally.evictions,
	}
	for path, outcomes := range m.tally.calls {
		stats.Calls[path] = *outcomes
		stats.Refused += outcomes[codes.ResourceExhausted]
	}
	for j := range anyJobs.List(m.state, "", "") {
		if j.Exists() {
			state, live := j.Progress()
			stats.Jobs[state]++
			stats.Tasks += live
		}
	}
	if m.table.Gauges != nil {
		stats.Gauges = m.table.Gauges(m.state)
	}
	gauged := 0
	for _, held := range m.state.objects.Scan {
		if o, is := held.Object.(Gauged); is && gauged < maxGauged {
			own := o.Gauges(m.state)
			stats.Gauges, gauged = append(stats.Gauges, own...), gauged+min(len(own), 1)
		}
	}
	return stats
}
