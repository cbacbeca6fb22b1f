package model

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// The steps on a barrier. A take is two of them, since it holds a place in line in between.
// One that has waited gets its tuples in the second, which stands for its sign of life.
const (
	Insert    = "insert"
	Take      = "take"
	LeaveLine = "end take"
	Close     = "close"
	Sizes     = "sizes"
	Ack       = "ack"
	Release   = "release"
)

// BarrierCall is the input of a step.
type BarrierCall struct {
	// Components is the same in every call on one barrier.
	Components int `json:"components,omitempty"`

	Component int      `json:"component,omitempty"`
	Keys      []string `json:"keys,omitempty"`
	Values    []string `json:"values,omitempty"`
	// TakenAt is hindsight: the index under which some take reported a value, which no other insert has.
	// It ends a wrong order of inserts at once, and not only at that take, after all their permutations.
	TakenAt map[string]int64 `json:"-"`

	// Take numbers a take, and in an ack or release names the take whose lease it is.
	Take       int  `json:"take,omitempty"`
	Count      int  `json:"count,omitempty"`
	SmallBatch bool `json:"small_batch,omitempty"`
	// Leased is a lease too long to run out.
	Leased bool `json:"leased,omitempty"`

	Cancel bool `json:"cancel,omitempty"`
}

// BarrierResult is the output of a step.
type BarrierResult struct {
	Outcome string  `json:"-"`
	Tuples  []Tuple `json:"tuples,omitempty"`

	Ready      int  `json:"ready,omitempty"`
	Incomplete int  `json:"incomplete,omitempty"`
	Leased     int  `json:"leased,omitempty"`
	Waiting    int  `json:"waiting,omitempty"`
	Closed     bool `json:"closed,omitempty"`
}

// Tuple is a key with its values, of which an incomplete one has some empty.
type Tuple struct {
	Index      int64    `json:"index"`
	Key        string   `json:"key"`
	Values     []string `json:"values"`
	Deliveries int      `json:"deliveries"`
}

// Barrier is a state. The zero value is a new barrier.
type Barrier struct {
	index             int64
	closed, cancelled bool
	incomplete        map[string]Tuple
	ready             []Tuple // oldest first
	leased            map[int][]Tuple
	line              []waitingTake
	begun             map[int]bool // takes between their two steps, in line or not
}

type waitingTake struct {
	BarrierCall
	// told is what its client was told in the end, so a state that would tell it otherwise is dropped at once.
	told BarrierResult
}

// Step returns the states in which a step with that result can leave b.
func (b Barrier) Step(kind string, call BarrierCall, told BarrierResult) (next []Barrier) {
	if told.Outcome == NoEffect && kind != LeaveLine {
		unchanged := b.clone()
		if kind != Take {
			return []Barrier{unchanged}
		}
		// The take never arrived. Below, it stands in line for a while.
		unchanged.begun[call.Take] = true
		next = append(next, unchanged)
	}
	if served := b.clone(); kind == LeaveLine && served.heads(call.Take) && served.serveHead() && served.leave(call.Take, told) && served.failDrained() {
		next = append(next, served)
	}
	if b = b.clone(); b.apply(kind, call, told) && b.failDrained() {
		next = append(next, b)
	}
	return next
}

func (b *Barrier) apply(kind string, call BarrierCall, told BarrierResult) (possible bool) {
	switch kind {
	case Insert:
		outcome := b.insert(call)
		return told.allows(BarrierResult{Outcome: outcome}) && (outcome != OK || b.agreesWith(call.TakenAt))
	case Take:
		return b.arrive(waitingTake{call, told})
	case LeaveLine:
		return b.leave(call.Take, told)
	case Close:
		return told.allows(BarrierResult{Outcome: b.close(call.Cancel)})
	case Ack, Release:
		return told.allows(BarrierResult{Outcome: b.settle(call.Take, kind == Release)})
	case Sizes:
		return told.allows(BarrierResult{
			Outcome: OK, Ready: len(b.ready), Incomplete: len(b.incomplete), Leased: b.onLease(), Waiting: len(b.line), Closed: b.closed,
		})
	}
	return false
}

func (told BarrierResult) allows(actual BarrierResult) bool {
	return told.Outcome == Unknown || reflect.DeepEqual(told, actual)
}

func (b *Barrier) insert(call BarrierCall) string {
	if b.cancelled {
		return Closed
	}
	for _, key := range call.Keys {
		if held, found := b.incomplete[key]; !found && b.closed {
			return Closed
		} else if found && held.Values[call.Component] != "" {
			return Duplicate
		}
	}
	index := b.index
	for i, key := range call.Keys {
		held, found := b.incomplete[key]
		if !found {
			held, b.index = Tuple{Index: index, Key: key, Values: make([]string, call.Components)}, index+1
		}
		held.Values = slices.Clone(held.Values)
		held.Values[call.Component] = call.Values[i]
		if b.incomplete[key] = held; !slices.Contains(held.Values, "") {
			delete(b.incomplete, key)
			b.makeReady(held)
		}
	}
	return OK
}

func (b *Barrier) agreesWith(takenAt map[string]int64) bool {
	for _, held := range slices.AppendSeq(slices.Clone(b.ready), maps.Values(b.incomplete)) {
		for _, value := range held.Values {
			if index, taken := takenAt[value]; taken && index != held.Index {
				return false
			}
		}
	}
	return true
}

func (b *Barrier) makeReady(tuples ...Tuple) {
	b.ready = append(b.ready, tuples...)
	slices.SortFunc(b.ready, func(x, y Tuple) int { return cmp.Or(cmp.Compare(x.Index, y.Index), cmp.Compare(x.Key, y.Key)) })
}

func (b *Barrier) close(cancel bool) string {
	if b.cancelled || b.closed && !cancel {
		return Closed
	}
	if b.closed, b.cancelled = true, cancel; cancel {
		clear(b.incomplete)
	}
	return OK
}

func (b *Barrier) settle(take int, giveBack bool) string {
	tuples, held := b.leased[take]
	if !held {
		return LeaseLost
	}
	if delete(b.leased, take); giveBack {
		b.makeReady(tuples...)
	}
	return OK
}

func (b *Barrier) onLease() (count int) {
	for _, tuples := range b.leased {
		count += len(tuples)
	}
	return count
}

func (b *Barrier) toCome() int { return len(b.incomplete) + b.onLease() }

func (b *Barrier) arrive(take waitingTake) (possible bool) {
	b.begun[take.Take] = true
	if b.closed && take.SmallBatch {
		if len(b.ready) == 0 {
			return take.told.allows(BarrierResult{Outcome: Drained})
		}
		take.Count = min(take.Count, len(b.ready))
	}
	if b.closed && len(b.ready)+b.toCome() < max(take.Count, 1) {
		return take.told.allows(BarrierResult{Outcome: Drained})
	}
	if take.Count == 0 {
		return take.told.allows(BarrierResult{Outcome: OK})
	}
	b.line = append(b.line, take)
	return !b.heads(take.Take) || b.serveHead()
}

// leave withdraws a take that is still in line, which its client must not have seen answered.
func (b *Barrier) leave(take int, told BarrierResult) (possible bool) {
	begun, length := b.begun[take], len(b.line)
	delete(b.begun, take)
	b.line = slices.DeleteFunc(b.line, func(w waitingTake) bool { return w.Take == take })
	return begun && (len(b.line) == length || told.Outcome == NoEffect || told.Outcome == Unknown)
}

// offer returns how many tuples the head of the line would get now, or that it never will.
func (b *Barrier) offer() (count int, drained bool) {
	if len(b.line) == 0 {
		return 0, false
	}
	switch head, ready := b.line[0], len(b.ready); {
	case ready >= head.Count:
		return head.Count, false
	case !b.closed, head.SmallBatch && b.toCome() > 0, !head.SmallBatch && ready+b.toCome() >= head.Count:
		return 0, false
	case head.SmallBatch && ready > 0:
		return ready, false
	}
	return 0, true
}

// heads reports whether a take is first in line, and could be served.
func (b *Barrier) heads(take int) bool {
	count, _ := b.offer()
	return count > 0 && b.line[0].Take == take
}

func (b *Barrier) serveHead() (possible bool) {
	count, _ := b.offer()
	head := b.line[0]
	b.line = b.line[1:]
	return head.told.allows(b.deliver(head, count))
}

func (b *Barrier) failDrained() (possible bool) {
	for _, drained := b.offer(); drained; _, drained = b.offer() {
		if !b.line[0].told.allows(BarrierResult{Outcome: Drained}) {
			return false
		}
		b.line = b.line[1:]
	}
	return true
}

func (b *Barrier) deliver(take waitingTake, count int) BarrierResult {
	tuples := slices.Clone(b.ready[:count])
	b.ready = b.ready[count:]
	for i := range tuples {
		tuples[i].Deliveries++
	}
	if take.Leased {
		b.leased[take.Take] = tuples
	}
	return BarrierResult{Outcome: OK, Tuples: tuples}
}

func (b Barrier) clone() Barrier {
	b.incomplete, b.leased, b.begun = cloneMap(b.incomplete), cloneMap(b.leased), cloneMap(b.begun)
	b.ready, b.line = slices.Clone(b.ready), slices.Clone(b.line)
	return b
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	clone := make(map[K]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// String tells any two states apart.
func (b Barrier) String() string {
	var line []string
	for _, w := range b.line {
		line = append(line, fmt.Sprintf("#%d for %d", w.Take, w.Count))
	}
	return fmt.Sprintf("ready %v, incomplete %v, leased %v, line [%s], takes begun %v, next index %d, closed %t, cancelled %t",
		b.ready, b.incomplete, b.leased, strings.Join(line, ", "), slices.Sorted(maps.Keys(b.begun)), b.index, b.closed, b.cancelled)
}
