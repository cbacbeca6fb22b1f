// Package activity records what each process does at its gateway, so that a hung job can be explained.
package activity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// KeyPrefix and a task's name hold the reports of its processes, in the store of their generation.
	KeyPrefix = "dfnode-gateway/processes/"
	// Interval is the usual time between looks at the processes, and so the least age of a wait worth reporting.
	Interval     = time.Second
	maxWaits     = 8
	maxNameBytes = 256
)

// The kinds of thing that a process waits for.
const (
	Key     = "key"
	Barrier = "barrier"
)

// Wait is something that a process waits for.
type Wait struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Since is by the clock of the process's host.
	Since time.Time `json:"since"`
}

func (w Wait) String() string { return fmt.Sprintf("%s %q", w.Kind, w.Name) }

// Waits describes a wait for some things, by the first few.
func Waits(kind string, since time.Time, names []string) (waits []Wait) {
	for _, name := range names[:min(len(names), maxWaits)] {
		waits = append(waits, Wait{kind, name[:min(len(name), maxNameBytes)], since})
	}
	return waits
}

// Report is a process at one instant.
type Report struct {
	Rank    int  `json:"rank"`
	Reached bool `json:"reached_gateway"`
	// Waiting holds the oldest waits.
	Waiting []Wait `json:"waiting_for,omitempty"`
}

// Process is the record of one process. It is safe for concurrent use, and nil records nothing.
type Process struct {
	Rank int

	mu        sync.Mutex
	reached   bool
	waits     map[*[]Wait]struct{}
	elsewhere []Wait
}

// Reach notes that the process has spoken to the gateway.
func (p *Process) Reach() {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.reached = true
	}
}

// Await notes that the process waits for things of one kind, until done is called.
func (p *Process) Await(kind string, names ...string) (done func()) {
	if p == nil {
		return func() {}
	}
	waits := Waits(kind, time.Now(), names)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waits == nil {
		p.waits = map[*[]Wait]struct{}{}
	}
	p.waits[&waits] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waits, &waits)
	}
}

// SetElsewhere replaces what the process is known to wait for at another host.
func (p *Process) SetElsewhere(waits []Wait) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.elsewhere = waits
}

// Report leaves out the waits that are younger than age.
func (p *Process) Report(age time.Duration) Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	lasting := slices.Clone(p.elsewhere)
	for waits := range p.waits {
		lasting = append(lasting, *waits...)
	}
	lasting = slices.DeleteFunc(lasting, func(wait Wait) bool { return time.Since(wait.Since) < age })
	slices.SortFunc(lasting, func(a, b Wait) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	return Report{p.Rank, p.reached, lasting[:min(len(lasting), maxWaits)]}
}

// Store is a generation's store, as [Publish] uses it.
type Store interface {
	Set(ctx context.Context, key string, value []byte) error
}

// Publish keeps the reports of a task's processes in a store until ctx ends. It writes only after a
// change, so processes that never reach the gateway, or whose waits are short, cost next to nothing.
func Publish(ctx context.Context, store Store, task string, interval time.Duration, processes ...*Process) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for published := []byte("null"); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		var reports []Report
		for _, p := range processes {
			if report := p.Report(interval); report.Reached {
				reports = append(reports, report)
			}
		}
		encoded, _ := json.Marshal(reports) // only strings, numbers and the present time
		if !bytes.Equal(encoded, published) && store.Set(ctx, KeyPrefix+task, encoded) == nil {
			published = encoded
		}
	}
}

// Decode adds the reports that one task published.
func Decode(value []byte, byRank map[int]Report) error {
	var reports []Report
	if err := json.Unmarshal(value, &reports); err != nil {
		return err
	}
	for _, report := range reports {
		byRank[report.Rank] = report
	}
	return nil
}

// SharedWait is something at which processes wait.
type SharedWait struct {
	Kind, Name string
	Age        time.Duration // of the longest wait
	Processes  []int64
}

// Shared groups the waits of processes, with first what most of them wait for.
func Shared(byRank map[int]Report) (waits []*SharedWait) {
	byName := map[[2]string]*SharedWait{}
	for rank, report := range byRank {
		for _, w := range report.Waiting {
			wait := byName[[2]string{w.Kind, w.Name}]
			if wait == nil {
				wait = &SharedWait{Kind: w.Kind, Name: w.Name}
				byName[[2]string{w.Kind, w.Name}], waits = wait, append(waits, wait)
			}
			wait.Age, wait.Processes = max(wait.Age, time.Since(w.Since)), append(wait.Processes, int64(rank))
		}
	}
	slices.SortFunc(waits, func(a, b *SharedWait) int {
		return cmp.Or(len(b.Processes)-len(a.Processes), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return waits
}
