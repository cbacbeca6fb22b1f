package main

import (
	"slices"

	"github.com/dfnode/dfnode/jepsen/internal/nemesis"
)

// mixedSeeds is how many seeds there are to each whose nodes start as the last release. The rest test
// only this tree.
const mixedSeeds = 4

// mixVersions decides whether the nodes start as the last release, and returns the faults that go with that.
func (o options) mixVersions(seed uint64, faults []nemesis.Fault) (mixed bool, _ []nemesis.Fault) {
	isUpgrade := func(f nemesis.Fault) bool { return f.Layer == nemesis.Versions }
	if slices.ContainsFunc(faults, isUpgrade) && (len(o.faults) > 0 || seed%mixedSeeds == 0) {
		return true, faults
	}
	return false, slices.DeleteFunc(faults, isUpgrade)
}
