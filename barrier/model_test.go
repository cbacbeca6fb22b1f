package barrier

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/tensor"
)

// model restates the rules as plainly as it can, with slices that it searches again for each answer.
type model struct {
	Definition
	now               time.Duration
	closed, cancelled bool
	index             int64
	items             []*item
	completedAt       map[string]time.Duration
	leaseEnd          map[uint64]time.Duration
	takes             []queuedTake
	inserts           []queuedInsert
	ended             map[uint64]ending
}

type place int

const (
	incomplete place = iota
	ready
	leased
	setAside
	expired
	acknowledged
	gone
)

// Tuple is one tuple of a Run, with the zero Tensor for each missing component.
type Tuple struct {
	Key            string
	Index, Returns int64
	Born           time.Duration
	Values         []tensor.Tensor
	Bytes          int64
}

func (t Tuple) Has(component int) bool { return t.Values[component].DType() != 0 }

func tuplesOf(runs []*Run) (flat []Tuple) {
	for _, r := range runs {
		for i, key := range r.Keys() {
			flat = append(flat, Tuple{key, r.Index, r.Returns, r.Born, []tensor.Tensor{r.Values(0)[i], r.Values(1)[i]}, r.bytesAt(i)})
		}
	}
	return flat
}

type item struct {
	Tuple
	place    place
	lease    uint64
	position int64
}

type queuedTake struct {
	Take
	ticket uint64
	since  time.Duration
}

type queuedInsert struct {
	Insert
	ticket uint64
	// overtaken: another insert has brought one of its keys since it was last looked at.
	overtaken bool
}

// ending is how a call ended.
type ending struct {
	Kind    fault.Kind
	Skipped int
	Tuples  []Tuple
}

func (m *model) in(p place) (found []*item) {
	for _, it := range m.items {
		if it.place == p {
			found = append(found, it)
		}
	}
	slices.SortFunc(found, func(a, b *item) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Key, b.Key)) })
	return found
}

func (m *model) count(p place) int64 { return int64(len(m.in(p))) }

func (m *model) partial(key string) *item {
	for _, it := range m.in(incomplete) {
		if it.Key == key {
			return it
		}
	}
	return nil
}

func (m *model) full() bool {
	return m.Options.Capacity > 0 && m.count(ready)+m.count(leased) >= m.Options.Capacity
}

// tryInsert reports false if the insert has to wait.
func (m *model) tryInsert(q queuedInsert) bool {
	fail := func(kind fault.Kind) bool { m.ended[q.ticket] = ending{Kind: kind}; return true }
	if distinct := slices.Compact(slices.Sorted(slices.Values(q.Keys))); len(distinct) < len(q.Keys) && !q.SkipDuplicates {
		return fail(fault.DuplicateKey)
	}
	if m.cancelled {
		return fail(fault.Closed)
	}
	var kept []int
	var fresh int64
	for i, key := range q.Keys {
		it := m.partial(key)
		at, wasCompleted := m.completedAt[key]
		has := it != nil && it.Has(q.Columns[0].Component)
		recent := it == nil && wasCompleted && m.now < at+m.Options.DuplicateWindow.AsDuration()
		switch {
		case q.SkipDuplicates && (has || recent || slices.Index(q.Keys, key) < i):
			continue
		case has:
			return fail(fault.DuplicateKey)
		case it == nil && m.closed:
			return fail(fault.Closed)
		case it == nil:
			fresh++
		}
		kept = append(kept, i)
	}
	// With two components, a key that is not new is completed.
	if m.count(incomplete)+fresh-(int64(len(kept))-fresh) > m.Options.MaxIncomplete {
		return fail(fault.Limit)
	}
	if fresh > 0 && fresh == int64(len(kept)) && m.full() {
		return false
	}
	for _, i := range kept {
		m.put(q.Keys[i], q.Columns[0].Component, q.Columns[0].Values[i])
	}
	m.index += min(fresh, 1)
	m.ended[q.ticket] = ending{Skipped: len(q.Keys) - len(kept)}
	return true
}

func (m *model) put(key string, component int, value tensor.Tensor) {
	it := m.partial(key)
	if it == nil {
		it = &item{Tuple: Tuple{Key: key, Index: m.index, Born: m.now, Values: make([]tensor.Tensor, 2), Bytes: int64(len(key))}}
		m.items = append(m.items, it)
		for i, q := range m.inserts {
			m.inserts[i].overtaken = q.overtaken || slices.Contains(q.Keys, key)
		}
	} else {
		it.place, m.completedAt[key] = ready, m.now
	}
	it.Values[component], it.Bytes = value, it.Bytes+int64(len(value.Bytes()))
}

func (m *model) take(ticket uint64, t Take) {
	q := queuedTake{t, ticket, m.now}
	if m.closed && t.AllowSmallBatch && !t.Follow && !t.HasMaxWait && m.count(ready) > 0 {
		q.Count = min(t.Count, m.count(ready))
	}
	strandsNothing := t.AllowSmallBatch && !t.Follow && !t.HasMaxWait && m.count(ready)+m.count(leased) == 0
	switch _, drained := m.verdict(q); {
	case m.Options.Capacity > 0 && t.Count > m.Options.Capacity:
		m.ended[ticket] = ending{Kind: fault.Invalid}
	case drained || m.closed && strandsNothing:
		m.ended[ticket] = ending{Kind: fault.Drained}
	default:
		m.takes = append(m.takes, q)
	}
}

// verdict returns what a take at the head of the line gets now.
func (m *model) verdict(q queuedTake) (batch []*item, drained bool) {
	available, toCome := m.in(ready), m.count(incomplete)+m.count(leased)
	var bytes int64
	for _, it := range available {
		if bytes += it.Bytes; int64(len(batch)) < q.Count && (q.MaxBytes == 0 || bytes <= q.MaxBytes || len(batch) == 0) {
			batch = append(batch, it)
		}
	}
	flexible, over := q.Follow || q.HasMaxWait, m.closed && toCome == 0
	switch {
	case int64(len(available)) >= q.Count, q.MaxBytes > 0 && bytes >= q.MaxBytes:
		return batch, false
	case flexible && m.closed, q.HasMaxWait && m.now >= q.since+q.MaxWait, q.AllowSmallBatch && over:
		return batch, over && len(batch) == 0
	case flexible || q.AllowSmallBatch || q.MaxBytes > 0:
		return nil, over
	}
	return nil, m.closed && int64(len(available))+toCome < q.Count
}

func (m *model) serveHead() bool {
	if len(m.takes) == 0 {
		return false
	}
	q := m.takes[0]
	batch, drained := m.verdict(q)
	if len(batch) == 0 && !drained {
		return false
	}
	lastChance := slices.IndexFunc(batch, func(it *item) bool { return it.Returns > 0 && it.Returns+1 == m.Options.MaxDeliveries })
	if lastChance >= 0 && q.Lease > 0 && (q.Follow || q.HasMaxWait) {
		batch = batch[:max(lastChance, 1)]
	}
	var end ending
	if drained {
		end.Kind = fault.Drained
	}
	for position, it := range batch {
		end.Tuples, it.place = append(end.Tuples, it.Tuple), gone
		if q.Lease > 0 {
			it.place, it.lease, it.position, m.leaseEnd[q.ticket] = leased, q.ticket, int64(position), m.now+q.Lease
		}
	}
	m.takes, m.ended[q.ticket] = m.takes[1:], end
	return true
}

// admitOne lets in the first waiting insert that there is room for, or that helps an incomplete key.
func (m *model) admitOne() bool {
	for i, q := range m.inserts {
		m.inserts[i].overtaken = false
		if (!m.full() || q.overtaken) && m.tryInsert(q) {
			m.inserts = slices.Delete(m.inserts, i, i+1)
			return true
		}
	}
	return false
}

// settle moves the named tuples of a lease, or all, and reports whether every one was there.
func (m *model) settle(token uint64, positions []int64, acknowledge bool) bool {
	held := slices.DeleteFunc(m.in(leased), func(it *item) bool {
		return it.lease != token || len(positions) > 0 && !slices.Contains(positions, it.position)
	})
	if len(held) < max(len(positions), 1) {
		return false
	}
	for _, it := range held {
		if acknowledge {
			it.place = acknowledged
		} else if it.Returns++; it.Returns == m.Options.MaxDeliveries {
			it.place = setAside
		} else {
			it.place = ready
		}
	}
	return true
}

func (m *model) close(cancel bool) bool {
	if m.cancelled || m.closed && !cancel {
		return false
	}
	m.closed, m.cancelled = true, cancel
	for _, it := range m.in(incomplete) {
		if cancel {
			it.place = gone
		}
	}
	for _, q := range m.inserts {
		m.ended[q.ticket] = ending{Kind: fault.Closed}
	}
	m.inserts = nil
	return true
}

func (m *model) advance() {
	for token, end := range maps.All(m.leaseEnd) {
		if end <= m.now {
			m.settle(token, nil, false)
		}
	}
	for _, it := range m.in(incomplete) {
		if m.Options.IncompleteTtl.AsDuration() > 0 && it.Born+m.Options.IncompleteTtl.AsDuration() <= m.now {
			it.place = expired
		}
	}
	for m.serveHead() || m.admitOne() || m.endOverdue() {
		continue
	}
}

func (m *model) endOverdue() bool {
	overdue := slices.DeleteFunc(slices.Clone(m.takes), func(q queuedTake) bool { return !q.HasMaxWait || q.Follow || m.now < q.since+q.MaxWait })
	if len(overdue) == 0 {
		return false
	}
	first := slices.MinFunc(overdue, func(a, b queuedTake) int { return cmp.Compare(a.since+a.MaxWait, b.since+b.MaxWait) })
	m.withdraw(first.ticket)
	m.ended[first.ticket] = ending{}
	return true
}

func (m *model) withdraw(ticket uint64) {
	m.takes = slices.DeleteFunc(m.takes, func(q queuedTake) bool { return q.ticket == ticket })
	m.inserts = slices.DeleteFunc(m.inserts, func(q queuedInsert) bool { return q.ticket == ticket })
}

func (m *model) stats() Stats {
	s := Stats{
		Closed: m.closed, Cancelled: m.cancelled, Ready: m.count(ready), Incomplete: m.count(incomplete),
		Leased: m.count(leased), SetAside: m.count(setAside), Expired: m.count(expired), Acknowledged: m.count(acknowledged),
		WaitingTakes: int64(len(m.takes)), WaitingInserts: int64(len(m.inserts)),
	}
	for _, it := range m.in(incomplete) {
		s.OldestIncompleteAge = max(s.OldestIncompleteAge, m.now-it.Born)
	}
	return s
}
