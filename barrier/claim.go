package barrier

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/ordered"
)

// A claim lasts until its end, or until its last key is settled.
type claim struct {
	Stage
	end  time.Duration
	keys int
}

// heldKey is one that a claim has yet to settle. The key may have left the barrier since, and even come
// again, with a higher index.
type heldKey struct {
	token           uint64
	key             string
	index, position int64
}

// claimTable holds the claims, by the tickets of the calls that made them.
type claimTable struct {
	byToken btree.Map[uint64, claim]
	ends    ordered.Timers[uint64]
	held    *btree.BTreeG[heldKey]
	bytes   int64
}

func newClaimTable() claimTable {
	return claimTable{held: ordered.NewSet(func(a, b heldKey) bool { return a.token < b.token || a.token == b.token && a.key < b.key })}
}

func (t *claimTable) copy() claimTable {
	return claimTable{*t.byToken.Copy(), t.ends.Copy(), t.held.Copy(), t.bytes}
}

func (t *claimTable) open(token uint64, c claim, runs []*Run) {
	for _, r := range runs {
		for _, key := range r.Keys() {
			t.hold(heldKey{token, key, r.Index, int64(c.keys)})
			c.keys++
		}
	}
	t.byToken.Set(token, c)
	t.ends.Move(token, ordered.Never, c.end)
}

func (t *claimTable) hold(k heldKey) {
	t.held.Set(k)
	t.bytes += keyBytes(k.key) + entryOverhead
}

func (t *claimTable) keysOf(token uint64) (keys []heldKey) {
	t.held.Ascend(heldKey{token: token}, func(k heldKey) bool {
		if k.token == token {
			keys = append(keys, k)
		}
		return k.token == token
	})
	return keys
}

// remove returns the claim's stage.
func (t *claimTable) remove(k heldKey) Stage {
	t.held.Delete(k)
	t.bytes -= keyBytes(k.key) + entryOverhead
	c, _ := t.byToken.Get(k.token)
	if c.keys--; c.keys > 0 {
		t.byToken.Set(k.token, c)
	} else {
		t.byToken.Delete(k.token)
		t.ends.Move(k.token, c.end, ordered.Never)
	}
	return c.Stage
}

// extend reports whether the token is that of a claim.
func (t *claimTable) extend(token uint64, end time.Duration) bool {
	c, found := t.byToken.Get(token)
	if found && end > c.end {
		t.ends.Move(token, c.end, end)
		c.end = end
		t.byToken.Set(token, c)
	}
	return found
}

// findHeld returns where a claimed key is incomplete, or nil if it is gone.
func (b *staged) findHeld(k heldKey) (*Run, int) {
	if r, position := b.findIncomplete(k.key); r != nil && r.Index == k.index {
		return r, position
	}
	return nil, 0
}

// checkClaim returns the stage of the claim that an insert is under.
func (b *staged) checkClaim(in Insert) (Stage, error) {
	c, found := b.claims.byToken.Get(in.Lease)
	if !found {
		return Stage{}, fault.LeaseLost.Errorf("barrier %q has no claim %d: it ran out, was settled, or never was", b.Name, in.Lease)
	}
	if other := in.components() &^ c.Writes; other != 0 && len(in.Keys) > 0 {
		return Stage{}, fault.Invalid.Errorf("claim %d does not write component %s", in.Lease, b.Labels(other)[0])
	}
	for i, key := range in.Keys {
		if _, held := b.claims.held.Get(heldKey{token: in.Lease, key: key}); !held {
			return Stage{}, atPosition(i, fault.LeaseLost.Errorf("claim %d does not hold key %q: it was settled, or never claimed", in.Lease, key))
		}
	}
	return c.Stage, nil
}

// settleWritten follows an insert under a claim.
func (b *staged) settleWritten(in Insert, s Stage) (count int) {
	for _, key := range in.Keys {
		if k, held := b.claims.held.Get(heldKey{token: in.Lease, key: key}); held {
			if r, _ := b.findHeld(k); r == nil || r.Has().covers(s.Writes) {
				b.letGo(k)
				count++
			}
		}
	}
	b.stage(s).done += int64(count)
	return count
}

// letGo takes a key out of its claim. If the work is not done, that counts against the key.
func (b *staged) letGo(k heldKey) {
	s := b.claims.remove(k)
	b.stage(s).claimed--
	r, position := b.findHeld(k)
	if r == nil || r.claimed&s.Writes == 0 {
		return
	}
	freed := b.incomplete.cut(r, position, 1).edited(func(r *Run) {
		if r.claimed &^= s.Writes; !r.Has().covers(s.Writes) {
			r.Returns++
		}
	})
	if b.incomplete.put(freed); freed.Returns > 0 && freed.Returns == b.Options.MaxDeliveries {
		b.setAsideIncomplete(freed, 0)
	}
}

// releaseClaim gives back the keys at the positions, all or none.
func (b *staged) releaseClaim(token uint64, positions []int64) (count int, err error) {
	keys := b.claims.keysOf(token)
	if len(positions) > 0 {
		positions = slices.Sorted(slices.Values(positions))
		keys = slices.DeleteFunc(keys, func(k heldKey) bool {
			_, named := slices.BinarySearch(positions, k.position)
			return !named
		})
		if len(keys) < len(positions) {
			return 0, fault.LeaseLost.Errorf("claim %d holds a key at only %d of the %d positions", token, len(keys), len(positions))
		}
	}
	for _, k := range keys {
		b.letGo(k)
	}
	return len(keys), nil
}
