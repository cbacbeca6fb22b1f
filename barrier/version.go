package barrier

import "github.com/dfnode/dfnode/internal/rpc/fault"

// versions is what dropping has done.
type versions struct{ minVersion, dropped, late int64 }

// DropBelow removes the incomplete and ready tuples of lower versions, with their groups, and counts them.
func (b *Barrier) DropBelow(version int64) (count int64, err error) {
	if version < 0 {
		return 0, fault.Invalid.Errorf("the version is negative: %d", version)
	}
	if version <= b.minVersion {
		return 0, nil
	}
	before := b.dropped
	b.minVersion = version
	for _, r := range b.stale(&b.incomplete) {
		b.dropped += countTuples(b.removeIncomplete(r, 0, r.len()))
	}
	b.dropStaleReady()
	for ticket := range b.inserts.Scan {
		b.recheck.Insert(ticket)
	}
	return b.dropped - before, nil
}

func (b *holdings) dropStaleReady() {
	for _, r := range b.stale(&b.ready) {
		if b.grouped() {
			b.dropped += countTuples(b.ready.cutGroup(r))
		} else {
			b.dropped += int64(b.ready.cut(r, 0, r.len()).len())
		}
	}
}

// stale stops at the last, which is seldom far: old versions come in old inserts.
func (b *holdings) stale(in *tuples) (found []*Run) {
	if b.minVersion == 0 {
		return nil
	}
	left := in.count
	in.byVersion.Ascend(b.minVersion, func(_, count int64) bool {
		left -= count
		return true
	})
	for e := range in.runs.Scan {
		if left == 0 {
			break
		}
		if e.run.Version < b.minVersion {
			found, left = append(found, e.run), left-int64(e.run.len())
		}
	}
	return found
}
