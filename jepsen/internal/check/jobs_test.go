package check

import (
	"testing"

	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/model"
)

func TestStore(t *testing.T) {
	const bad = "not linearizable"
	update := func(outcome string, found []model.Found, steps ...model.StoreOp) history.Op {
		return op(model.Update, steps, outcome, found)
	}
	read := func(kind, value string) history.Op {
		return op(kind, []model.StoreOp{{Action: model.Get, Key: "k"}}, ok, []model.Found{{Found: value != "", Value: value}})
	}
	set, add := model.StoreOp{Action: model.Set, Key: "k", Value: "5"}, model.StoreOp{Action: model.Add, Key: "k", Delta: 2}
	won := func(value string) history.Op {
		return update(ok, []model.Found{{Value: value, Number: 1}}, model.StoreOp{Action: model.CompareAndSet, Key: "k", Value: value})
	}
	stored, refused := update(ok, []model.Found{{}}, set), update(model.Conflict, nil, set, model.StoreOp{Action: model.Expect, Key: "other"})
	popped := update(ok, []model.Found{{Found: true, Value: "5", Number: 1}}, model.StoreOp{Action: model.Pop, Key: "k"})
	pushed := update(ok, []model.Found{{Number: 1}}, model.StoreOp{Action: model.Push, Key: "k", Value: "5"})
	run(t, Store, "store", []scenario{
		{"read back", "", ops(stored, read(model.Read, "5"))},
		{"a stale read", bad, ops(stored, read(model.Read, ""))},
		{"an unknown add acts once", "", ops(stored, update(unknown, nil, add), read(model.Read, "7"))},
		{"an unknown add acts twice", bad, ops(stored, update(unknown, nil, add), read(model.Read, "9"))},
		{"one winner", "", ops(won("1"), read(model.Read, "1"))},
		{"two winners", bad, ops(during(1, 9, won("1")), during(1, 9, won("2")))},
		{"a refused batch", "", ops(refused, read(model.Read, ""))},
		{"half a batch", bad, ops(refused, read(model.Read, "5"))},
		{"a wait ends with its key", "", ops(during(1, 99, read(model.Await, "5")), stored)},
		{"a wait ends without it", bad, ops(read(model.Await, ""))},
		{"popped", "", ops(pushed, popped)},
		{"popped twice", bad, ops(pushed, popped, popped)},
	})
}

func TestSync(t *testing.T) {
	arrive := func(id, outcome string, round any) history.Op {
		return during(1, 9, op(Arrive, Arrival{Parties: 2, ID: id, Value: id}, outcome, round))
	}
	round := func(number uint64, ids ...string) history.Op {
		parties := map[string]string{}
		for _, id := range ids {
			parties[id] = id
		}
		return op(ReadRound, RoundID{Round: number}, ok, parties)
	}
	a, b := arrive("a", ok, 1), arrive("b", ok, 1)
	run(t, Sync, "sync", []scenario{
		{"all released", "", ops(a, b, arrive("c", noEffect, nil), round(1, "a", "b"), finished)},
		{"one never heard", "", ops(a, arrive("b", unknown, nil), round(1, "a", "b"), finished)},
		{"too few", "with 1 parties", ops(a, round(1, "a"), finished)},
		{"before the last came", "before the call", ops(a, during(10, 11, b), round(1, "a", "b"), finished)},
		{"one timed out", "only some", ops(a, arrive("b", noEffect, nil), round(1, "a", "b"), finished)},
		{"one told of another round", "only some", ops(a, arrive("b", ok, 2), round(1, "a", "b"), finished)},
		{"released and not counted", "in no round", ops(a, b, arrive("c", ok, 1), round(1, "a", "b"), finished)},
		{"a party from nowhere", "no such call", ops(a, round(1, "a", "b"), finished)},
		{"counted twice", "counts too", ops(a, arrive("b", unknown, nil), arrive("c", ok, 2), round(1, "a", "b"), round(2, "b", "c"), finished)},
	})
}

func TestRostersAndLiveness(t *testing.T) {
	news := func(kind, task string, generation uint64, rank int, members ...string) history.Op {
		return history.Op{Actor: task, Kind: kind, Outcome: ok, Output: history.Encode(TaskNews{Generation: generation, Rank: rank, Size: 2, Members: members})}
	}
	a := news(SawRoster, "a", 5, 0, "a", "b")
	run(t, Rosters, "jobs", []scenario{
		{"agreed", "", ops(a, news(Synced, "b", 5, 1, "a", "b"), news(SawRoster, "a", 7, 0, "a", "c"))},
		{"two rosters", "two rosters", ops(a, news(SawRoster, "b", 5, 0, "b", "a"))},
		{"a sync point without a member", "two rosters", ops(a, news(Synced, "a", 5, 0, "a"))},
		{"another's rank", "does not fit", ops(a, news(SawRoster, "b", 5, 0, "a", "b"))},
		{"a member twice", "does not fit", ops(news(SawRoster, "a", 5, 0, "a", "a"))},
		{"an older generation", "went back", ops(a, news(SawRoster, "a", 4, 0, "a", "c"))},
	})
	killed, evicted := history.Op{Source: history.Faults, Object: "a"}, news(Evicted, "a", 0, 0)
	run(t, Liveness, "jobs", []scenario{
		{"killed and evicted", "", ops(killed, evicted)},
		{"evicted in an outage", "live task", ops(history.Op{Source: history.Faults}, evicted)},
		{"evicted before it was killed", "live task", ops(evicted, killed)},
		{"the wrong task", "live task", ops(killed, news(Evicted, "b", 0, 0))},
	})
}
