package barrier

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/dfnode/dfnode/api/dfnode/v1"
	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/tensor"
)

// features is a set of the options that a run uses.
type features int

const (
	withLeases features = 1 << iota
	withDeliveryLimit
	withCapacity
	withIncompleteLimit
	withRagged
	withFlexibleTakes
	withOrphanRemoval
	withResends
	allFeatures
)

// run gives a barrier and the model the same random calls.
type run struct {
	*rand.Rand
	t      *testing.T
	use    features
	real   *Barrier
	model  *model
	ticket uint64
	ended  map[uint64]ending
}

func TestEveryCombinationOfFeaturesMatchesTheModelThroughClose(t *testing.T) {
	var total Stats
	for use := range allFeatures {
		for seed, closes := range [][]bool{{false}, {true}, {false, true}} {
			r := newRun(t, use, uint64(seed))
			r.steps(70)
			for _, cancel := range closes {
				r.same("close", r.real.Close(cancel) == nil, r.model.close(cancel))
				r.advance()
				r.steps(25)
			}
			s := r.model.stats()
			total.Expired, total.Acknowledged, total.SetAside = total.Expired+s.Expired, total.Acknowledged+s.Acknowledged, total.SetAside+s.SetAside
		}
	}
	if min(total.Expired, total.Acknowledged, total.SetAside) < 50 {
		t.Fatalf("the runs reach too little: %+v", total)
	}
}

func newRun(t *testing.T, use features, seed uint64) *run {
	r := &run{Rand: rand.New(rand.NewPCG(uint64(use), seed)), t: t, use: use, ended: map[uint64]ending{}}
	length := 2
	if r.has(withRagged) {
		length = tensor.Varying
	}
	var err error
	r.real, err = New(Definition{
		Name: "b", Components: []tensor.Spec{{DType: tensor.Int32}, {DType: tensor.Int32, Shape: tensor.Shape{length}}},
		Options: &pb.BarrierOptions{
			Capacity: r.option(withCapacity, 3), MaxIncomplete: r.option(withIncompleteLimit, 5), MaxDeliveries: r.option(withDeliveryLimit, 2),
			IncompleteTtl: durationpb.New(time.Duration(r.option(withOrphanRemoval, 6))), DuplicateWindow: durationpb.New(time.Duration(r.option(withResends, 4))),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.model = &model{
		Definition: r.real.Definition, completedAt: map[string]time.Duration{}, leaseEnd: map[uint64]time.Duration{}, ended: map[uint64]ending{},
	}
	return r
}

func (r *run) has(f features) bool { return r.use&f != 0 }

func (r *run) option(f features, value int) int64 {
	if r.has(f) {
		return int64(value)
	}
	return 0
}

func (r *run) sometimes(f features) bool { return r.has(f) && r.IntN(3) == 0 }

func (r *run) same(what string, got, want any) {
	r.t.Helper()
	if !cmp.Equal(got, want) {
		r.t.Fatalf("features %08b, ticket %d, %s (-model +barrier):\n%s", r.use, r.ticket, what, cmp.Diff(want, got))
	}
}

func (r *run) steps(count int) {
	for range count {
		r.ticket++
		switch roll := r.IntN(20); {
		case roll < 8:
			r.insert()
		case roll < 12:
			r.take()
		case roll < 15:
			r.useLease()
		case roll < 18:
			r.passTime()
		default:
			r.tidy()
		}
		r.advance()
	}
}

func (r *run) key() string { return fmt.Sprint("k", r.IntN(9)) }

func (r *run) insert() {
	in := Insert{Columns: []Column{{Component: r.IntN(2)}}, SkipDuplicates: r.has(withResends) && r.IntN(3) > 0}
	for range 1 + r.IntN(3) {
		value, length := tensor.Scalar(r.Int32()), 2
		if r.has(withRagged) {
			length = r.IntN(4)
		}
		if in.Columns[0].Component == 1 {
			value = tensor.Vector(slices.Repeat([]int32{r.Int32()}, length))
		}
		in.Keys, in.Columns[0].Values = append(in.Keys, r.key()), append(in.Columns[0].Values, value)
	}
	if passed, waits, err := r.real.Insert(r.model.now, r.ticket, in, Unlimited); !waits {
		r.record(Outcome{Ticket: r.ticket, Passed: passed, Err: err})
	}
	if q := (queuedInsert{Insert: in, ticket: r.ticket}); !r.model.tryInsert(q) {
		r.model.inserts = append(r.model.inserts, q)
	}
}

func (r *run) take() {
	t := Take{
		Count: int64(1 + r.IntN(4)), AllowSmallBatch: r.IntN(3) == 0, Lease: time.Duration(r.option(withLeases, r.IntN(5))),
		Follow: r.sometimes(withFlexibleTakes), HasMaxWait: r.sometimes(withFlexibleTakes), MaxWait: time.Duration(r.IntN(3)),
	}
	if r.sometimes(withFlexibleTakes) {
		t.MaxBytes = int64(1 + r.IntN(40))
	}
	if waits, err := r.real.Take(r.model.now, r.ticket, t); !waits {
		r.record(Outcome{Ticket: r.ticket, Err: err})
	}
	r.model.take(r.ticket, t)
}

func (r *run) useLease() {
	token, positions := r.ticket-uint64(r.IntN(9)), [][]int64{nil, {0}, {1, 0}}[r.IntN(3)]
	held := r.model.in(leased)
	if len(held) > 0 && r.IntN(4) > 0 {
		token = held[r.IntN(len(held))].lease
	}
	switch end := r.model.now + time.Duration(1+r.IntN(5)); r.IntN(3) {
	case 0:
		_, err := r.real.Acknowledge(token, positions)
		r.same("acknowledge", err == nil, r.model.settle(token, positions, true))
	case 1:
		_, err := r.real.Release(token, positions)
		r.same("release", err == nil, r.model.settle(token, positions, false))
	default:
		live := slices.ContainsFunc(held, func(it *item) bool { return it.lease == token })
		if r.same("extend", r.real.Extend(token, end) == nil, live); live {
			r.model.leaseEnd[token] = max(r.model.leaseEnd[token], end)
		}
	}
}

// passTime also checks that nothing happens before the deadline that the barrier announces.
func (r *run) passTime() {
	before, ended := r.model.stats(), len(r.model.ended)
	if r.model.now++; r.model.now < r.real.Deadline() {
		r.model.advance()
		after := r.model.stats()
		after.OldestIncompleteAge = before.OldestIncompleteAge
		r.same("before the deadline", []any{after, len(r.model.ended)}, []any{before, ended})
	}
}

func (r *run) tidy() {
	switch key := r.key(); {
	case len(r.model.takes) > 0 && r.IntN(2) == 0:
		r.withdraw(r.model.takes[0].ticket)
	case len(r.model.inserts) > 0 && r.IntN(3) == 0:
		r.withdraw(r.model.inserts[0].ticket)
	case r.sometimes(withOrphanRemoval):
		it := r.model.partial(key)
		if r.same("delete a key", r.real.DeleteKeys([]string{key}) == 1, it != nil); it != nil {
			it.place = gone
		}
	case len(r.model.in(setAside)) > 1:
		taken, _ := r.real.TakeSetAside(1, 0)
		oldest := r.model.in(setAside)[0]
		r.same("take a set-aside tuple", tuplesOf(taken), []Tuple{oldest.Tuple})
		oldest.place = gone
	default:
		r.reload()
	}
}

func (r *run) withdraw(ticket uint64) {
	r.real.Withdraw(ticket)
	r.model.withdraw(ticket)
}

func (r *run) reload() {
	var saved bytes.Buffer
	r.real.Save(record.NewWriter(&saved))
	reader := record.NewReader(bufio.NewReader(&saved))
	loaded := Load(reader)
	r.same("load", []any{reader.Err(), loaded.Size(), loaded.Deadline()}, []any{nil, r.real.Size(), r.real.Deadline()})
	r.real = loaded.Copy()
}

func (r *run) record(o Outcome) {
	end := ending{Skipped: o.Skipped, Tuples: tuplesOf(o.Taken)}
	if o.Err != nil {
		end.Kind = fault.From(o.Err).Kind
	}
	r.ended[o.Ticket] = end
}

func (r *run) advance() {
	for _, o := range r.real.Advance(r.model.now, consume.Freely{}, Unlimited) {
		r.record(o)
	}
	r.model.advance()
	r.same("outcomes", r.ended, r.model.ended)
	if got, want := r.real.Stats(r.model.now), r.model.stats(); got != want {
		r.same("sizes", got, want)
	}
	clear(r.ended)
	clear(r.model.ended)
}
