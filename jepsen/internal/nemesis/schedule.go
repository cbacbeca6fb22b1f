package nemesis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dfnode/dfnode/internal/wait"
	"github.com/dfnode/dfnode/jepsen/internal/history"
	"github.com/dfnode/dfnode/jepsen/internal/testbed"
)

// Skipped is the outcome of a fault that found the cluster, or the system, unfit for it.
const Skipped = "skipped"

var errSkipped = errors.New(Skipped)

const (
	shortestCalm, longestCalm = 500 * time.Millisecond, 2 * time.Second
	shortestHold, longestHold = time.Second, 4 * time.Second
	companyChance             = 0.4
	// lookLimit bounds a fault's wait for what it needs, such as a leader.
	lookLimit = 5 * time.Second
)

// step is a calm, and then one or two faults at once.
type step struct {
	calm  time.Duration
	blows []blow
}

type blow struct {
	Fault
	seed uint64
}

// schedule deals faults from shuffled decks, so none comes twice before each has come once. It
// depends on nothing but the seed and the faults.
type schedule struct {
	random *rand.Rand
	faults []Fault
	deck   []Fault
}

func newSchedule(seed uint64, faults []Fault) *schedule {
	return &schedule{random: rand.New(rand.NewPCG(seed, 1)), faults: faults}
}

func (s *schedule) next() step {
	if len(s.deck) == 0 {
		s.deck = shuffled(s.random, s.faults)
	}
	next := step{calm: between(s.random, shortestCalm, longestCalm), blows: []blow{s.deal(0)}}
	first := next.blows[0].Layer
	fits := slices.IndexFunc(s.deck, func(f Fault) bool { return !f.Layer.exclusive() || !first.exclusive() })
	if s.random.Float64() < companyChance && fits >= 0 {
		next.blows = append(next.blows, s.deal(fits))
	}
	return next
}

func (s *schedule) deal(place int) blow {
	dealt := blow{s.deck[place], s.random.Uint64()}
	s.deck = slices.Delete(s.deck, place, place+1)
	if dealt.length == 0 {
		dealt.length = between(s.random, shortestHold, longestHold)
	}
	return dealt
}

// Run strikes until ctx ends, and returns with every fault undone.
func Run(ctx context.Context, bed *testbed.Testbed, faults []Fault) error {
	if len(faults) == 0 {
		<-ctx.Done()
		return nil
	}
	for plan := newSchedule(bed.Seed, faults); ; {
		if err := upgradeIfDue(ctx, bed); err != nil {
			return err
		}
		next := plan.next()
		if end, ends := ctx.Deadline(); ends && time.Until(end) < next.calm+shortestHold {
			<-ctx.Done() // a fault undone at once would count for more than it is
		}
		if !wait.For(ctx, next.calm) {
			return nil
		}
		var striking errgroup.Group
		for _, b := range next.blows {
			striking.Go(func() error { return b.land(ctx, bed) })
		}
		if err := errors.Join(striking.Wait(), bed.Each(bed.Nodes, (*testbed.Node).Revive)); err != nil {
			return err
		}
	}
}

func (b blow) land(ctx context.Context, bed *testbed.Testbed) error {
	t := &turn{Testbed: bed, ctx: ctx, random: rand.New(rand.NewPCG(b.seed, 0)), length: b.length}
	op := history.Op{Source: history.Faults, Actor: string(b.Layer), Kind: b.Name, Call: bed.Recorder.Now(), Outcome: history.OK}
	var err error
	if b.Layer == Disk && !bed.Nodes[0].HasDiskFaults() {
		err = skip(errors.New("this system cannot intercept syncs"))
	} else {
		err = b.strike(t)
	}
	if errors.Is(err, errSkipped) {
		t.note("%v", err)
		op.Outcome, err = Skipped, nil
	}
	op.Note = strings.Join(t.notes, "; ")
	bed.Recorder.Add(op)
	if err != nil {
		return fmt.Errorf("fault %s: %w", b.Name, err)
	}
	return nil
}

func skip(reason error) error { return fmt.Errorf("%w: %w", errSkipped, reason) }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)))).Round(least / 10)
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
