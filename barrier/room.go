package barrier

// Growth is what an insert would add to a barrier.
type Growth struct {
	// Bytes is by how much Size would grow.
	Bytes int64
	// AddsToKeys says that some of its keys are there already, and Completes that all are, and that some
	// would become tuples. Refusing these leaves keys that no take can free.
	AddsToKeys, Completes bool
}

// Room refuses an insert that does not fit.
type Room func(Growth) error

// Unlimited is the Room that refuses nothing.
func Unlimited(Growth) error { return nil }

func (d *Definition) tupleOverhead() int64 {
	return entryOverhead + componentOverhead*int64(len(d.Components))
}

func (b *Barrier) checkRoom(in Insert, p plan, room Room) error {
	if len(p.steps) == 0 {
		return nil
	}
	g := Growth{AddsToKeys: p.newKeys < len(p.steps)}
	for _, s := range p.steps {
		key := keyBytes(in.Keys[s.position])
		if g.Bytes += in.bytesAt(s.position, s.adds); s.before == nil {
			g.Bytes += key + keyBytes(in.group(s.position)) + b.tupleOverhead()
		}
		if s.completes && b.Options.DuplicateWindow.AsDuration() > 0 {
			g.Bytes += key + entryOverhead
		}
		g.Completes = g.Completes || s.completes && p.newKeys == 0
	}
	if b.mustWait(&in, p) { // it is kept whole, with the keys that it would skip
		g.Bytes = max(g.Bytes, in.bytes())
	}
	return room(g)
}
