package roster

import (
	"cmp"
	"slices"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
)

// chooseMembers returns the next generation in the order of its ranks, and each one's rank in its pool.
func (r *run) chooseMembers(faults map[string]int) (members []*task, poolRanks []int64) {
	candidates := map[string][]*task{}
	for _, t := range r.tasks.byName.Scan {
		if t.candidate() {
			pool := r.tasks.pool(t.spec)
			candidates[pool] = append(candidates[pool], t)
		}
	}
	for _, pool := range r.poolsFor(r.formableSize()) {
		for rank, t := range rankPool(candidates[pool.Name], pool.Size, faults) {
			members, poolRanks = append(members, t), append(poolRanks, int64(rank))
		}
	}
	return members, poolRanks
}

// claim orders the candidates for a place: pinned tasks, then survivors, then the rest.
func (t *task) claim() (strength int, rank int64) {
	switch {
	case t.spec.Rank != nil:
		return 2, t.spec.GetRank()
	case t.formerRank != noRank:
		return 1, t.formerRank
	}
	return 0, noRank
}

// rankPool fills so many ranks. Tasks with faults come last, and among equal claims whoever joined first is chosen.
func rankPool(candidates []*task, size int64, faults map[string]int) []*task {
	byClaim := func(a, b *task) int {
		strengthA, rankA := a.claim()
		strengthB, rankB := b.claim()
		return cmp.Or(cmp.Compare(strengthB, strengthA), cmp.Compare(rankA, rankB), cmp.Compare(a.order, b.order))
	}
	if len(faults) > 0 {
		slices.SortFunc(candidates, func(a, b *task) int { return cmp.Or(cmp.Compare(faults[a.name], faults[b.name]), byClaim(a, b)) })
		candidates = candidates[:size]
	}
	slices.SortFunc(candidates, byClaim)
	ranks := make([]*task, size)
	var unranked []*task
	for _, t := range candidates[:size] {
		if _, rank := t.claim(); rank >= 0 && rank < size && ranks[rank] == nil {
			ranks[rank] = t
		} else {
			unranked = append(unranked, t)
		}
	}
	fillByTopology(ranks, unranked)
	return ranks
}

// fillByTopology gives each gap to a task from the host before it, or else from that rack, or else to the
// next by rack, host and name.
func fillByTopology(ranks, unranked []*task) {
	slices.SortFunc(unranked, func(a, b *task) int {
		return cmp.Or(cmp.Compare(a.spec.Rack, b.spec.Rack), cmp.Compare(a.spec.Host, b.spec.Host), cmp.Compare(a.name, b.name))
	})
	type area struct{ host, rack string }
	lines, taken := map[area][]*task{}, make(map[*task]bool, len(unranked))
	areas := func(t *task) []area {
		return slices.Compact([]area{{t.spec.Host, t.spec.Rack}, {rack: t.spec.Rack}, {}})
	}
	for _, t := range unranked {
		for _, a := range areas(t) {
			lines[a] = append(lines[a], t)
		}
	}
	for rank := range ranks {
		near := []area{{}}
		if rank > 0 {
			near = areas(ranks[rank-1])
		}
		for _, a := range near {
			for line := lines[a]; ranks[rank] == nil && len(line) > 0; line = line[1:] {
				if lines[a] = line[1:]; !taken[line[0]] {
					ranks[rank], taken[line[0]] = line[0], true
				}
			}
		}
	}
}

// place works out each member's positions.
func place(members []*task, generation uint64) []*pb.Placement {
	world := positions(members, func(*task) string { return "" })
	role := positions(members, func(t *task) string { return t.spec.Role })
	// No host name holds a control character, so a task without one is alone.
	local := positions(members, func(t *task) string { return cmp.Or(t.spec.Host, "\x00"+t.name) })
	var root string
	if addresses := members[0].spec.Addresses; len(addresses) > 0 {
		root = addresses[0]
	}
	placements := make([]*pb.Placement, len(members))
	for i := range members {
		placements[i] = &pb.Placement{Generation: generation, World: world[i], Local: local[i], Role: role[i], RootAddress: root}
	}
	return placements
}

func positions(members []*task, groupOf func(*task) string) []*pb.Position {
	type total struct{ tasks, processes int64 }
	totals, all := map[string]total{}, make([]*pb.Position, len(members))
	for i, t := range members {
		group := groupOf(t)
		before := totals[group]
		all[i] = &pb.Position{Rank: before.tasks, FirstProcess: before.processes}
		totals[group] = total{before.tasks + 1, before.processes + t.spec.Processes}
	}
	for i, t := range members {
		sum := totals[groupOf(t)]
		all[i].Size, all[i].Processes = sum.tasks, sum.processes
	}
	return all
}
