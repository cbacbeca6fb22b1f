package barrier

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/tensor"
)

// The components are tokens, a reward and a reference, and each value is a function of its key.
var pipelineStages = []Stage{{1, 2}, {1, 4}, {1, 6}, {3, 4}}

func valueOf(key string, component int) tensor.Tensor {
	return tensor.Vector([]byte(strings.Repeat(key, 1+(int(key[len(key)-1])+component)%5)))
}

type heldClaim struct {
	Stage
	end  time.Duration
	keys []string
}

// ledger follows a barrier from outside, beside a twin that is saved and loaded all the time.
type ledger struct {
	*rand.Rand
	t          *testing.T
	real, twin *Barrier
	now        time.Duration
	ticket     uint64
	size       int // of a group

	offered  int
	versions map[string]int64
	// in counts the keys that came, and out those that left in ways that the barrier does not count.
	in, out  int64
	consumed map[string]bool
	waiting  map[uint64]any // a Take, a Claim or an Insert
	claims   map[uint64]*heldClaim
	leases   map[uint64][]string
	shares   map[Share][]string
}

func TestPipelinesAccountForEveryKey(t *testing.T) {
	var total Stats
	for seed := range uint64(200) {
		l := newLedger(t, seed)
		for range 150 {
			l.step()
		}
		l.drain()
		s := l.real.Stats(l.now)
		total.Expired, total.Dropped, total.Late, total.Shared = total.Expired+s.Expired, total.Dropped+s.Dropped, total.Late+s.Late, total.Shared+s.Shared
		total.SetAside, total.Acknowledged = total.SetAside+s.SetAside, total.Acknowledged+s.Acknowledged
	}
	if min(total.Expired, total.Dropped, total.Late, total.Shared, total.SetAside, total.Acknowledged) < 100 {
		t.Fatalf("the runs reach too little: %+v", total)
	}
}

func newLedger(t *testing.T, seed uint64) *ledger {
	l := &ledger{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, versions: map[string]int64{}, consumed: map[string]bool{}, waiting: map[uint64]any{},
		claims: map[uint64]*heldClaim{}, leases: map[uint64][]string{}, shares: map[Share][]string{},
	}
	definition := Definition{
		Name: fmt.Sprint("seed ", seed), Names: []string{"tokens", "reward", "reference"},
		Components: slices.Repeat([]tensor.Spec{{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Varying}}}, 3),
		Options: &pb.BarrierOptions{
			GroupSize: l.Int64N(4), MaxDeliveries: l.Int64N(4), Capacity: 12 * l.Int64N(2), IncompleteCapacity: 5 * l.Int64N(2),
			IncompleteTtl: durationpb.New(12 * time.Duration(l.IntN(2))), KeptRounds: l.Int64N(2),
		},
	}
	l.real, _ = New(definition)
	l.twin, _ = New(definition)
	l.size = int(l.real.unit())
	return l
}

func (l *ledger) must(holds bool, format string, args ...any) {
	if l.t.Helper(); !holds {
		l.t.Fatalf("%s, ticket %d: %s", l.real.Name, l.ticket, fmt.Sprintf(format, args...))
	}
}

func saved(b *Barrier) string {
	var out bytes.Buffer
	b.Save(record.NewWriter(&out))
	return out.String()
}

// call changes nothing if it fails.
func (l *ledger) call(do func(*Barrier) error) bool {
	before := saved(l.real)
	_ = do(l.twin)
	err := do(l.real)
	l.must(err == nil || saved(l.real) == before, "a call failed with %v, and changed the barrier", err)
	return err == nil
}

func (l *ledger) step() {
	switch l.ticket++; l.IntN(16) {
	case 0, 1, 2:
		l.generate()
	case 3, 4, 5:
		l.claim(pipelineStages[l.IntN(len(pipelineStages))])
	case 6, 7, 8, 9:
		l.write(Set(l.IntN(8)) | 6*Set(l.IntN(2)))
	case 10:
		l.take(Take{Count: int64(l.size), Lease: time.Duration(l.IntN(4)), Follow: l.IntN(2) == 0, MaxBytes: 30 * l.Int64N(2)})
	case 11:
		l.take(Take{Count: int64(2 * l.size), Share: Share{int64(len(l.shares)/2 - l.IntN(2)), l.Int64N(2), 2, 1}})
	case 12, 13:
		l.settle()
	case 14:
		l.now += time.Duration(l.IntN(4))
	default:
		l.tidy()
	}
	l.advance()
}

func (l *ledger) groupOf(key string) string {
	number, _ := strconv.Atoi(key)
	return fmt.Sprint("g", number/l.size)
}

func (l *ledger) generate() {
	in := Insert{Columns: []Column{{Component: 0}}}
	for range 1 + l.IntN(5) {
		key := strconv.Itoa(l.offered)
		l.offered, l.versions[key] = l.offered+1, max(l.real.minVersion+l.Int64N(8)-1, 0)
		in.Keys, in.Groups, in.Versions = append(in.Keys, key), append(in.Groups, l.groupOf(key)), append(in.Versions, l.versions[key])
		in.Columns[0].Values = append(in.Columns[0].Values, valueOf(key, 0))
	}
	var passed Passed
	var waits bool
	if l.call(func(b *Barrier) (err error) {
		passed, waits, err = b.Insert(l.now, l.ticket, in, Unlimited)
		return err
	}) && !waits {
		l.in += int64(len(in.Keys) - passed.Skipped)
	} else if waits {
		l.waiting[l.ticket] = in
	}
}

func (l *ledger) claim(s Stage) {
	c := Claim{s, 1 + l.Int64N(6), time.Duration(1 + l.IntN(4))}
	if l.call(func(b *Barrier) error { return b.Claim(l.ticket, c) }) {
		l.waiting[l.ticket] = c
	}
}

func (l *ledger) take(t Take) {
	if l.call(func(b *Barrier) error {
		_, err := b.Take(l.now, l.ticket, t)
		return err
	}) {
		l.waiting[l.ticket] = t
	}
}

func anyKey[V any](l *ledger, of map[uint64]V) (token uint64, found bool) {
	if len(of) == 0 {
		return 0, false
	}
	return slices.Sorted(maps.Keys(of))[l.IntN(len(of))], true
}

// write succeeds just if its claim lasts.
func (l *ledger) write(components Set) {
	token, found := anyKey(l, l.claims)
	if !found {
		return
	}
	c := l.claims[token]
	in := Insert{Keys: c.keys[:1+l.IntN(len(c.keys))], Lease: token}
	if components &= c.Writes; components != c.Writes {
		in.Keys, components = in.Keys[:1], cmp.Or(components, c.Writes)
	}
	for _, component := range components.Members() {
		column := Column{Component: component}
		for _, key := range in.Keys {
			column.Values = append(column.Values, valueOf(key, component))
		}
		in.Columns = append(in.Columns, column)
	}
	var passed Passed
	done := l.call(func(b *Barrier) (err error) {
		passed, _, err = b.Insert(l.now, l.ticket, in, Unlimited)
		return err
	})
	l.must(done == (l.now < c.end), "at %d, an insert under a claim that ends at %d gave %v", l.now, c.end, done)
	l.must(!done || components != c.Writes || passed.Settled == len(in.Keys), "%d of %v were settled", passed.Settled, in.Keys)
	if c.keys = c.keys[passed.Settled:]; !done || len(c.keys) == 0 {
		delete(l.claims, token)
	}
}

func (l *ledger) settle() {
	if token, found := anyKey(l, l.leases); found {
		if l.call(func(b *Barrier) error {
			_, err := b.Acknowledge(token, nil)
			return err
		}) {
			l.consume(l.leases[token])
		}
		delete(l.leases, token)
	} else if token, found := anyKey(l, l.claims); found {
		l.call(func(b *Barrier) error {
			_, err := b.Release(token, nil)
			return err
		})
		delete(l.claims, token)
	}
}

func (l *ledger) tidy() {
	if ticket, found := anyKey(l, l.waiting); found && l.IntN(3) == 0 {
		_, _ = l.real.Withdraw(ticket), l.twin.Withdraw(ticket)
		delete(l.waiting, ticket)
	} else if key := []string{strconv.Itoa(l.offered - l.IntN(5))}; l.IntN(4) == 0 {
		l.out += int64(l.real.DeleteKeys(key))
		l.twin.DeleteKeys(key)
	} else {
		version := l.real.minVersion + 1
		l.call(func(b *Barrier) error {
			_, err := b.DropBelow(version)
			return err
		})
	}
}

func (l *ledger) consume(keys []string) {
	for _, key := range keys {
		l.must(!l.consumed[key], "key %s is consumed twice", key)
		l.consumed[key] = true
	}
}

func (l *ledger) keysOf(runs []*Run, components Set) (keys []string) {
	for _, r := range runs {
		for i, key := range r.Keys() {
			l.must(r.Group == l.groupOf(key) && r.Version == l.versions[key], "key %s has group %s and version %d", key, r.Group, r.Version)
			for _, component := range components.Members() {
				l.must(r.has(component) && r.Values(component)[i].Equal(valueOf(key, component)), "key %s has a wrong component %d", key, component)
			}
			keys = append(keys, key)
		}
	}
	return keys
}

func (l *ledger) claimed(o Outcome, c Claim) {
	keys := l.keysOf(o.Taken, c.Reads)
	l.must(len(keys) > 0 && int64(len(keys)) <= c.Count, "a claim of %d got %v", c.Count, keys)
	for _, key := range keys {
		l.must(l.versions[key] >= l.real.minVersion, "the stale key %s is claimed", key)
		for _, other := range l.claims {
			l.must(other.end <= l.now || other.Writes&c.Writes == 0 || !slices.Contains(other.keys, key), "key %s is claimed twice", key)
		}
	}
	l.claims[o.Ticket] = &heldClaim{c.Stage, l.now + c.Lease, keys}
}

func (l *ledger) taken(o Outcome, t Take) {
	keys := l.keysOf(o.Taken, 7)
	for group := range slices.Chunk(keys, l.size) {
		l.must(len(group) == l.size && l.groupOf(group[0]) == l.groupOf(group[l.size-1]), "%v are not whole groups", keys)
	}
	earlier, again := l.shares[t.Share]
	switch {
	case again:
		l.must(slices.Equal(keys, earlier), "%+v was %v, and is %v", t.Share, earlier, keys)
	case t.Share.Shares > 0:
		l.must(len(keys) == l.size, "a share is %v", keys)
		l.shares[t.Share] = keys
		l.consume(keys)
	case slices.ContainsFunc(keys, func(key string) bool { return l.versions[key] < l.real.minVersion }):
		l.must(false, "some of %v are stale", keys)
	case o.Leased:
		l.leases[o.Ticket] = keys
	default:
		l.out += int64(len(keys))
		l.consume(keys)
	}
}

func (l *ledger) advance() {
	l.twin.Advance(l.now, consume.Freely{}, Unlimited)
	for _, o := range l.real.Advance(l.now, consume.Freely{}, Unlimited) {
		asked := l.waiting[o.Ticket]
		l.must(asked != nil, "ticket %d is answered and does not wait", o.Ticket)
		if delete(l.waiting, o.Ticket); o.Err != nil {
			continue
		}
		switch asked := asked.(type) {
		case Insert:
			l.in += int64(len(asked.Keys) - o.Skipped)
		case Claim:
			l.claimed(o, asked)
		case Take:
			l.taken(o, asked)
		}
	}
	s := l.real.Stats(l.now)
	l.must(l.in == l.out+s.Incomplete+s.Ready+s.Leased+s.SetAside+s.Expired+s.Dropped+s.Acknowledged+s.Shared, "%d came and %d left, with %+v", l.in, l.out, s)
	for _, stage := range l.real.Stages() {
		l.must(stage.Waiting == 0 || stage.IdleWorkers == 0, "workers idle at %+v", stage)
	}
	l.must(s.WaitingInserts == 0 || l.real.full() || s.Incomplete > s.InUnfilledGroups, "an insert waits for nothing that can move: %+v", s)
	l.must(l.real.Deadline() > l.now && saved(l.real) == saved(l.twin), "the twins differ")
	reader := record.NewReader(bufio.NewReader(strings.NewReader(saved(l.real))))
	loaded := Load(reader)
	l.must(reader.Err() == nil && loaded.Size() == l.real.Size() && loaded.Stats(l.now) == s && slices.Equal(loaded.Stages(), l.real.Stages()), "a load differs: %v", reader.Err())
	l.real, l.twin = l.real.Copy(), loaded
}

// drain shows that after a close, workers and one consumer bring every wait to its end.
func (l *ledger) drain() {
	l.call(func(b *Barrier) error { return b.Close(false) })
	for passes := 0; passes == 0 || len(l.waiting) > 0 || l.real.incomplete.count+l.real.ready.count > 0; passes++ {
		l.must(passes < 300, "it does not drain: %+v", l.real.Stats(l.now))
		l.now += 5
		l.advance()
		l.ticket++
		l.claim(Stage{1, 6})
		for l.advance(); len(l.claims) > 0; l.advance() {
			l.write(6)
		}
		l.ticket++
		l.take(Take{Count: int64(l.size), Follow: true})
		l.advance()
	}
}
