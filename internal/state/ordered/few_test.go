package ordered

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func agree(t *testing.T, few *Few[int, int], model map[int]int, probe int) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(model))
	if got := slices.Collect(few.Keys()); !slices.Equal(got, keys) || few.Len() != len(keys) {
		t.Fatalf("%d keys %v, want %v", few.Len(), got, keys)
	}
	want, wanted := model[probe]
	if got, found := few.Get(probe); got != want || found != wanted {
		t.Fatalf("key %d has %d (%v) in place of %d (%v)", probe, got, found, want, wanted)
	}
	i, _ := slices.BinarySearch(keys, probe)
	if key, value, found := few.AtLeast(probe); found != (i < len(keys)) || found && (key != keys[i] || value != model[key]) {
		t.Fatalf("from %d in %v came %d=%d (%v)", probe, model, key, value, found)
	}
}

func TestFewActsAsAMapAndItsCopiesStandStill(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var few, copied Few[int, int]
	model, copiedModel := map[int]int{}, map[int]int{}
	for step := range 20_000 {
		switch key, roll := random.IntN(5), random.IntN(20); {
		case roll < 7:
			few.Set(key, step)
			model[key] = step
		case roll < 19:
			few.Delete(key)
			delete(model, key)
		default:
			copied, copiedModel = few.Copy(), maps.Clone(model)
		}
		agree(t, &few, model, random.IntN(6))
		agree(t, &copied, copiedModel, random.IntN(6))
	}
}
