package leader

import (
	"slices"
	"testing"
	"time"

	"github.com/dfnode/dfnode/fsm"
)

func TestWhoIsPassedOverAndWhen(t *testing.T) {
	const dead, alsoDead, deaf, answers, unseen, reconnects = 1, 2, 3, 4, 5, 6
	p := newPresence(0)
	silentAt := func(now time.Duration, want ...uint64) {
		t.Helper()
		if got := slices.Sorted(slices.Values(p.review(now))); !slices.Equal(got, want) {
			t.Fatalf("at %v passed over %v, want %v", now, got, want)
		}
	}
	for _, caller := range []uint64{dead, alsoDead, deaf, answers, reconnects} {
		p.connected(caller)
	}
	silentAt(time.Second)
	for _, caller := range []uint64{dead, deaf, answers, unseen, reconnects} {
		p.expect(fsm.Ask{Caller: caller, Number: 7})
	}
	p.hear(answers, false, 7)
	p.hear(deaf, true, 0)
	p.connected(reconnects)
	silentAt(signPatience - 1)
	silentAt(signPatience, dead)
	p.hear(deaf, true, 0)
	if p.expect(fsm.Ask{Caller: alsoDead, Number: 8}) {
		t.Fatal("a silent caller counts as heard lately")
	}
	silentAt(signPatience, alsoDead)
	silentAt(time.Second+signPatience, deaf)
	p.expect(fsm.Ask{Caller: deaf, Number: 9})
	silentAt(time.Second+signPatience, deaf)
	if silentAt(2 * contactTTL); len(p.heardAt)+len(p.debts) > 0 {
		t.Fatalf("it still holds %v and %v", p.heardAt, p.debts)
	}
}
