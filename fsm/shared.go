package fsm

// SharedPart never changes, and belongs to all the objects that hold it. It counts against the state's
// bytes once, for as long as there is one. They save it under its ID; see record.Writer.First.
type SharedPart interface {
	ID() uint64
	Size() int64
}

// Sharer is an object with a shared part, which its own Size leaves out.
type Sharer interface{ Shared() SharedPart }

// share counts an object among the holders of its part, or with a sign of -1 takes it out.
func (s *State) share(o Object, sign int64) {
	holder, shares := o.(Sharer)
	if !shares {
		return
	}
	part := holder.Shared()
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
func (s *State) addedBytes(o Object) int64 {
	if holder, shares := o.(Sharer); shares {
		if _, counted := s.sharers.Get(holder.Shared().ID()); !counted {
			return o.Size() + holder.Shared().Size()
		}
	}
	return o.Size()
}
