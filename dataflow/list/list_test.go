package list

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/consume"
	"github.com/dfnode/dfnode/internal/state/record"
	"github.com/dfnode/dfnode/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func reserve(spec string, capacity int64) *List {
	return must(New(Definition{"l", must(tensor.ParseSpec(spec)), capacity}))
}

func saved(l *List) []byte {
	var buffer bytes.Buffer
	l.Save(record.NewWriter(&buffer))
	return buffer.Bytes()
}

// trial runs a list of pairs of strings beside a model: a slice of their first halves.
type trial struct {
	*testing.T
	*rand.Rand
	list    *List
	stack   []string
	waiting []uint64
}

func pair(text string) tensor.Tensor { return tensor.Vector([]string{text, "!"}) }

func (r *trial) push() {
	var texts []string
	var values []tensor.Tensor
	for range r.IntN(4) {
		texts = append(texts, fmt.Sprint(r.IntN(1000)))
		values = append(values, pair(texts[len(texts)-1]))
	}
	wrong := r.IntN(10) == 0
	if wrong {
		values = append(values, tensor.Vector([]string{"alone"}))
	}
	switch err := r.list.Push(values...); {
	case wrong && fault.Invalid.Has(err):
	case !wrong && len(r.stack)+len(texts) > int(r.list.Capacity) && fault.ListFull.Has(err):
	case !wrong && len(r.stack)+len(texts) <= int(r.list.Capacity) && err == nil:
		r.stack = append(r.stack, texts...)
	default:
		r.Fatalf("pushing %d onto %d got %v", len(values), len(r.stack), err)
	}
}

func (r *trial) popped(value tensor.Tensor) {
	if want := r.stack[len(r.stack)-1]; !value.Equal(pair(want)) {
		r.Fatalf("popped %q, want %q", value.Bytes(), want)
	}
	r.stack = r.stack[:len(r.stack)-1]
}

func (r *trial) step(ticket uint64) {
	switch roll := r.IntN(10); {
	case roll < 4:
		r.push()
	case roll < 7:
		value, err := r.list.Pop(0)
		if fault.ListEmpty.Has(err) != (len(r.stack) == 0) {
			r.Fatalf("a pop of %d got %v", len(r.stack), err)
		} else if err == nil {
			r.popped(value)
		}
	case roll < 9:
		r.list.Await(ticket)
		r.waiting = append(r.waiting, ticket)
	case len(r.waiting) > 0:
		i := r.IntN(len(r.waiting))
		r.list.Withdraw(r.waiting[i])
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
	for _, o := range r.list.Advance(consume.Freely{}) {
		if r.popped(o.Value); o.Ticket != r.waiting[0] {
			r.Fatalf("served pop %d before %d", o.Ticket, r.waiting[0])
		}
		r.waiting = r.waiting[1:]
	}
	if len(r.stack) > 0 && len(r.waiting) > 0 || r.list.Len() != int64(len(r.stack)) || r.list.Waiting() != int64(len(r.waiting)) {
		r.Fatalf("%d elements and %d pops, for %q and %v", r.list.Len(), r.list.Waiting(), r.stack, r.waiting)
	}
}

func (r *trial) read() {
	start, count := r.IntN(4), r.IntN(4)
	var want []string
	for _, text := range r.stack[min(start, len(r.stack)):] {
		if count == 0 || len(want) < 2*count {
			want = append(want, text, "!")
		}
	}
	if got := must(r.list.Stack(int64(start), int64(count))).Tensor(); !got.Equal(must(tensor.FromSlice(want, len(want)/2, 2))) {
		r.Fatalf("read %v %q, want %q", got, got.Bytes(), want)
	}
}

func TestTheListAgreesWithAModel(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), list: reserve("string:2", int64(1+seed%7))}
			for ticket := range uint64(300) {
				original, before := r.list, saved(r.list)
				r.list = original.Copy()
				r.step(ticket + 1)
				if r.read(); !bytes.Equal(saved(original), before) {
					t.Fatal("a copy changed its original")
				}
				if size := r.list.Size(); r.IntN(10) == 0 {
					reader := record.NewReader(bufio.NewReader(bytes.NewReader(saved(r.list))))
					if r.list = Load(reader); reader.Err() != nil || r.list.Size() != size {
						t.Fatalf("the list changed across a snapshot: %v", reader.Err())
					}
				}
			}
		})
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	for _, c := range []struct {
		element  tensor.Spec
		capacity int64
		want     string
	}{
		{tensor.Spec{DType: tensor.Int8}, 0, "capacity of at least 1"},
		{tensor.Spec{DType: tensor.Int8}, -1, "capacity of at least 1"},
		{tensor.Spec{}, 1, "unknown dtype"},
		{tensor.Spec{DType: tensor.Int8, Shape: tensor.Shape{tensor.Varying}}, 1, "could not be stacked"},
		{tensor.Spec{DType: tensor.Int8, Shape: tensor.Shape{0}}, 1, "dimension of zero"},
		{tensor.Spec{DType: tensor.Int8, Shape: slices.Repeat(tensor.Shape{1}, 32)}, 1, "limit of 31 dimensions"},
		{tensor.Spec{DType: tensor.Int16, Shape: tensor.Shape{16 << 20}}, 1, "value limit"},
	} {
		if _, err := New(Definition{"l", c.element, c.capacity}); !fault.Invalid.Has(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d of %v: got %v, want an error saying %q", c.capacity, c.element, err, c.want)
		}
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOnlyElementsTakeMemory(t *testing.T) {
	before := heap()
	l := reserve("int64", math.MaxInt64)
	if grown := heap() - before; grown > 64<<10 || l.Size() != reserve("int64", 1).Size() {
		t.Fatalf("reserving took %d bytes, and counts %d", grown, l.Size())
	}
	for i := range int64(50_000) {
		must(0, l.Push(tensor.Scalar(i)))
	}
	if grown := heap() - before; grown > l.Size()*5/4 || grown < l.Size()/2 {
		t.Fatalf("the list takes %d bytes, and counts %d", grown, l.Size())
	}
}

func TestAListTooLargeForOneReplyIsReadInParts(t *testing.T) {
	l := reserve("uint8:16777216", 4)
	value := must(tensor.New(tensor.Uint8, l.Element.Shape, make([]byte, wire.MaxValueBytes)))
	must(0, l.Push(value, value, value, value))
	if _, err := l.Stack(0, 0); !fault.Limit.Has(err) {
		t.Errorf("reading it all got %v", err)
	}
	if part := must(l.Stack(3, 9)).Tensor(); part.Shape()[0] != 1 {
		t.Errorf("its end is %v", part)
	}
}
