package ordered

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"
)

// Few is a sorted map that allocates nothing while it has one entry at a time. The zero value is empty.
type Few[K cmp.Ordered, V any] struct {
	// The entry held here, if any, is below all the rest.
	held  bool
	key   K
	value V
	rest  *btree.Map[K, V]
}

// Len returns the number of entries.
func (f *Few[K, V]) Len() (n int) {
	if f.rest != nil {
		n = f.rest.Len()
	}
	if f.held {
		n++
	}
	return n
}

// Get returns the value of a key.
func (f *Few[K, V]) Get(key K) (value V, found bool) {
	switch {
	case f.held && f.key == key:
		return f.value, true
	case f.rest != nil:
		return f.rest.Get(key)
	}
	return value, false
}

// Set gives a key its value.
func (f *Few[K, V]) Set(key K, value V) {
	if f.Len() == 0 || f.held && f.key == key {
		f.held, f.key, f.value = true, key, value
		return
	}
	if f.held && key < f.key {
		key, value, f.key, f.value = f.key, f.value, key, value
	}
	if f.rest == nil {
		f.rest = new(btree.Map[K, V])
	}
	f.rest.Set(key, value)
}

// Delete removes a key, if it is there.
func (f *Few[K, V]) Delete(key K) {
	if f.held && f.key == key {
		*f = Few[K, V]{rest: f.rest}
	} else if f.rest != nil {
		f.rest.Delete(key)
	}
}

// AtLeast returns the first entry whose key is not below from.
func (f *Few[K, V]) AtLeast(from K) (key K, value V, found bool) {
	if f.held && f.key >= from {
		return f.key, f.value, true
	}
	if f.rest != nil {
		f.rest.Ascend(from, func(k K, v V) bool {
			key, value, found = k, v, true
			return false
		})
	}
	return key, value, found
}

// Keys yields the keys in order.
func (f *Few[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		if (!f.held || yield(f.key)) && f.rest != nil {
			f.rest.Scan(func(key K, _ V) bool { return yield(key) })
		}
	}
}

// Copy returns an independent map.
func (f *Few[K, V]) Copy() Few[K, V] {
	c := *f
	if f.rest != nil {
		c.rest = f.rest.Copy()
	}
	return c
}
