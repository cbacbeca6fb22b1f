package nemesis

import (
	"fmt"
	"testing"
)

func firstSteps(seed uint64) (text string) {
	plan := newSchedule(seed, All())
	for range 50 {
		next := plan.next()
		text += fmt.Sprint(next.calm)
		for _, b := range next.blows {
			text += fmt.Sprintln(b.Name, b.length, b.seed)
		}
	}
	return text
}

func TestScheduleDependsOnTheSeedAlone(t *testing.T) {
	if once, again, other := firstSteps(1), firstSteps(1), firstSteps(2); once != again || once == other {
		t.Errorf("seed 1 gives\n%s\nand then\n%s\nand seed 2\n%s", once, again, other)
	}
}

func TestScheduleDealsEachFaultAndNoTwoThatClash(t *testing.T) {
	pairs := 0
	for seed := range uint64(100) {
		plan, dealt := newSchedule(seed, All()), map[string]bool{}
		for len(dealt) < len(All()) {
			blows := plan.next().blows
			for _, b := range blows {
				if dealt[b.Name] {
					t.Fatalf("seed %d deals %s twice, after only %d faults", seed, b.Name, len(dealt))
				}
				dealt[b.Name] = true
			}
			if pairs += len(blows) - 1; len(blows) == 2 && blows[0].Layer.exclusive() && blows[1].Layer.exclusive() {
				t.Fatalf("seed %d deals %s with %s", seed, blows[0].Name, blows[1].Name)
			}
		}
	}
	if pairs == 0 {
		t.Error("no two faults ever come together")
	}
}
