package barrier

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/ordered"
	"github.com/dfnode/dfnode/tensor"
)

// Tuple is a key with its values. It never changes, so snapshots and saved replies can share it.
type Tuple struct {
	Key string
	// Index counts the inserts that had new keys, up to the one that brought this key.
	Index int64
	// Born is the time of that insert.
	Born time.Duration
	// Returns counts the leases that gave the tuple back.
	Returns int64
	// Values holds the zero Tensor for each missing component.
	Values []tensor.Tensor
	// Bytes is the size of the key and values.
	Bytes int64
}

// Has reports whether a component has its value.
func (t *Tuple) Has(component int) bool { return t.Values[component].DType() != 0 }

func (t *Tuple) missing() (count int) {
	for component := range t.Values {
		if !t.Has(component) {
			count++
		}
	}
	return count
}

// tuples is a set in the order of delivery: by index, then by key.
type tuples struct {
	*btree.BTreeG[*Tuple]
	bytes int64
	// hint makes a change next to the last one cheap. It affects no result.
	hint btree.PathHint
}

func newTuples() tuples {
	return tuples{BTreeG: ordered.NewSet(func(a, b *Tuple) bool {
		return a.Index < b.Index || a.Index == b.Index && a.Key < b.Key
	})}
}

func (s *tuples) copy() tuples { return tuples{BTreeG: s.Copy(), bytes: s.bytes} }

func (s *tuples) put(t *Tuple) {
	s.bytes += t.Bytes
	if old, replaced := s.SetHint(t, &s.hint); replaced {
		s.bytes -= old.Bytes
	}
}

func (s *tuples) remove(t *Tuple) {
	s.DeleteHint(t, &s.hint)
	s.bytes -= t.Bytes
}

func (s *tuples) popOldest(count int) []*Tuple {
	popped := make([]*Tuple, count)
	for i := range popped {
		popped[i], _ = s.PopMin()
		s.bytes -= popped[i].Bytes
	}
	return popped
}
