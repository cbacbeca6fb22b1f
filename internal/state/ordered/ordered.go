// Package ordered holds the sorted, copy-on-write sets of the replicated state. They iterate in the
// same order on every replica, and a copy takes constant time.
package ordered

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/tidwall/btree"
)

// Never is the deadline of what has none.
const Never = time.Duration(math.MaxInt64)

// NewSet returns an empty set without locks.
func NewSet[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16})
}

type pair[A, B cmp.Ordered] struct {
	a A
	b B
}

// Pairs is a set of pairs, sorted by the first value and then the second. The zero value is empty.
type Pairs[A, B cmp.Ordered] struct {
	set *btree.BTreeG[pair[A, B]]
}

// Add puts a pair in the set.
func (p *Pairs[A, B]) Add(a A, b B) {
	if p.set == nil {
		p.set = NewSet(func(x, y pair[A, B]) bool { return x.a < y.a || x.a == y.a && x.b < y.b })
	}
	p.set.Set(pair[A, B]{a, b})
}

// Remove takes a pair out of the set, if it is there.
func (p *Pairs[A, B]) Remove(a A, b B) {
	if p.set != nil {
		p.set.Delete(pair[A, B]{a, b})
	}
}

// First returns the least pair.
func (p *Pairs[A, B]) First() (a A, b B, ok bool) {
	if p.set == nil {
		return a, b, false
	}
	first, ok := p.set.Min()
	return first.a, first.b, ok
}

// With returns, in order, the second values that are paired with a. None may be below B's zero value.
func (p *Pairs[A, B]) With(a A) []B {
	var found []B
	if p.set != nil {
		p.set.Ascend(pair[A, B]{a: a}, func(item pair[A, B]) bool {
			if item.a == a {
				found = append(found, item.b)
			}
			return item.a == a
		})
	}
	return found
}

// Copy returns an independent set.
func (p *Pairs[A, B]) Copy() Pairs[A, B] {
	if p.set == nil {
		return Pairs[A, B]{}
	}
	return Pairs[A, B]{p.set.Copy()}
}

// Timers is a set of deadlines, each for a key. The zero value is empty.
type Timers[K cmp.Ordered] struct {
	pairs Pairs[time.Duration, K]
}

// Move changes a key's deadline. Never, as either, stands for no timer.
func (t *Timers[K]) Move(key K, from, to time.Duration) {
	if from == to {
		return
	}
	if from != Never {
		t.pairs.Remove(from, key)
	}
	if to != Never {
		t.pairs.Add(to, key)
	}
}

// Next returns the earliest deadline, or Never.
func (t *Timers[K]) Next() time.Duration {
	if at, _, ok := t.pairs.First(); ok {
		return at
	}
	return Never
}

// Due removes and yields the keys whose deadlines have come, earliest first. The loop may change the timers.
func (t *Timers[K]) Due(now time.Duration) iter.Seq[K] {
	return func(yield func(K) bool) {
		for at, key, ok := t.pairs.First(); ok && at <= now; at, key, ok = t.pairs.First() {
			t.pairs.Remove(at, key)
			if !yield(key) {
				return
			}
		}
	}
}

// Copy returns an independent set.
func (t *Timers[K]) Copy() Timers[K] { return Timers[K]{t.pairs.Copy()} }
