package fsm

// sharedPart never changes, and belongs to all the objects that hold it. It counts against the state's
// bytes once, for as long as there is one. They save it under its ID; see record.Writer.First.
type sharedPart interface {
	ID() uint64
	Size() int64
}

// sharer is an object with a shared part, which its own Size leaves out.
type sharer interface{ shared() sharedPart }

// share counts an object among the holders of its part, or with a sign of -1 takes it out.
func (s *state) share(o object, sign int64) {
	holder, shares := o.(sharer)
	if !shares {
		return
	}
	part := holder.shared()
	before, _ := s.sharers.Get(part.ID())
	if before+sign == 0 {
		s.sharers.Delete(part.ID())
	} else {
		s.sharers.Set(part.ID(), before+sign)
	}
	if min(before, before+sign) == 0 {
		s.bytes += sign * part.Size()
	}
}

// addedBytes returns how much the state grows by with a new object.
func (s *state) addedBytes(o object) int64 {
	if holder, shares := o.(sharer); shares {
		if _, counted := s.sharers.Get(holder.shared().ID()); !counted {
			return o.Size() + holder.shared().Size()
		}
	}
	return o.Size()
}
