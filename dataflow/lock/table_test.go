package lock

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/record"
)

// modelLock is a request in the model, which is a slice in the order of arrival and looks at all of it.
type modelLock struct {
	ticket, token uint64
	writes        map[string]bool // for each of its names
	lease, end    time.Duration
}

func (a *modelLock) conflicts(b *modelLock) bool {
	for name, writes := range a.writes {
		if other, shares := b.writes[name]; shares && (writes || other) {
			return true
		}
	}
	return false
}

type trial struct {
	*testing.T
	*rand.Rand
	table               *Table
	model               []*modelLock
	now                 time.Duration
	tickets             uint64
	tokens, modelTokens uint64
}

var trialNames = []string{"a", "ab", "b", "c", "d"}

func (r *trial) acquire() {
	r.tickets++
	m := &modelLock{ticket: r.tickets, writes: map[string]bool{}, lease: time.Duration(1+r.IntN(6)) * time.Second}
	var names, writes []string
	for _, i := range r.Perm(len(trialNames))[:1+r.IntN(3)] {
		name := trialNames[i]
		if names, m.writes[name] = append(names, name), r.IntN(3) == 0; m.writes[name] {
			writes = append(writes, name)
		}
	}
	request, err := NewRequest(names, writes, m.lease, "")
	if err != nil {
		r.Fatal(err)
	}
	mayWait := r.IntN(5) > 0
	refused := !mayWait && slices.ContainsFunc(r.model, m.conflicts)
	if err := r.table.Acquire(r.now, m.ticket, request, mayWait); fault.Locked.Has(err) != refused {
		r.Fatalf("a request that should be refused (%v) got %v", refused, err)
	}
	if !refused {
		r.model = append(r.model, m)
	}
}

// act withdraws, extends or releases any request.
func (r *trial) act() {
	i := r.IntN(len(r.model))
	m := r.model[i]
	name := slices.Min(slices.Collect(maps.Keys(m.writes)))
	var err error
	switch end := r.now + time.Duration(r.IntN(5)+1)*time.Second; {
	case m.token == 0:
		r.table.Withdraw(m.ticket)
	case r.IntN(4) == 0:
		if err, m.end = r.table.Extend(name, m.token, end), max(m.end, end); err != nil {
			r.Fatal(err)
		}
		return
	default:
		err = r.table.Release(name, m.token)
	}
	if again := r.table.Release(name, m.token); err != nil || !fault.LeaseLost.Has(again) {
		r.Fatalf("ending a lock gave %v, and again %v", err, again)
	}
	r.model = slices.Delete(r.model, i, i+1)
}

func (r *trial) advance() {
	r.model = slices.DeleteFunc(r.model, func(m *modelLock) bool { return m.token != 0 && m.end <= r.now })
	var want []Grant
	for i, m := range r.model {
		if m.token == 0 && !slices.ContainsFunc(r.model[:i], m.conflicts) {
			r.modelTokens++
			m.token, m.end = r.modelTokens, r.now+m.lease
			want = append(want, Grant{m.ticket, m.token})
		}
	}
	if got := r.table.Advance(r.now, func() uint64 { r.tokens++; return r.tokens }); !slices.Equal(got, want) {
		r.Fatalf("granted %v, want %v", got, want)
	}
	if len(r.model) > 0 && r.model[0].token == 0 {
		r.Fatal("deadlock: the earliest request waits")
	}
}

func (r *trial) compare() {
	var got, want []string
	for listed := range r.table.Names(r.now, "", "") {
		got = append(got, fmt.Sprint(listed.Name, listed.HolderCount, listed.WaiterCount))
	}
	token := r.tokens - uint64(r.IntN(4))
	for _, name := range trialNames {
		holders, waiters, writable := 0, 0, true
		for _, m := range r.model {
			if writes, has := m.writes[name]; has && m.token != 0 {
				holders, writable = holders+1, writable && writes && m.token == token
			} else if has {
				waiters++
			}
		}
		if holders+waiters > 0 {
			want = append(want, fmt.Sprint(name, holders, waiters))
		}
		if err := r.table.CheckWrite(name, token); (err == nil) != writable {
			r.Fatalf("a write to %s under %d got %v", name, token, err)
		}
	}
	if !slices.Equal(got, want) || r.table.Empty() != (len(want) == 0) {
		r.Fatalf("listed %q, want %q", got, want)
	}
}

func saved(table *Table) []byte {
	var buffer bytes.Buffer
	table.Save(record.NewWriter(&buffer))
	return buffer.Bytes()
}

func (r *trial) reload() {
	reader := record.NewReader(bufio.NewReader(bytes.NewReader(saved(r.table))))
	loaded := Load(reader)
	if reader.Err() != nil || loaded.Size() != r.table.Size() || loaded.Deadline() != r.table.Deadline() {
		r.Fatalf("the table changed across a snapshot: %v", reader.Err())
	}
	r.table = loaded
}

func TestTheTableAgreesWithAModel(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), table: New()}
			frozen := map[*Table][]byte{}
			for range 400 {
				// Several changes may come before an Advance, as when a caller's waits go together.
				for range 1 + r.IntN(2) {
					if len(r.model) == 0 || r.IntN(20) >= len(r.model) {
						r.acquire()
					} else {
						r.act()
					}
				}
				r.now += time.Duration(r.IntN(8)/7) * time.Second
				r.advance()
				r.compare()
				switch r.IntN(30) {
				case 0:
					r.reload()
				case 1:
					frozen[r.table] = saved(r.table)
					r.table = r.table.Copy()
				}
			}
			for table, want := range frozen {
				if !bytes.Equal(saved(table), want) {
					t.Fatal("a copy changed its original")
				}
			}
		})
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	for _, c := range []struct {
		names, writes []string
		lease         time.Duration
		holder, want  string
	}{
		{nil, nil, time.Second, "", "at least one name"},
		{[]string{"a", "b", "a"}, nil, time.Second, "", `"a" is given twice`},
		{[]string{"a"}, []string{"a", "a"}, time.Second, "", `"a" is given twice`},
		{[]string{"a"}, []string{"b"}, time.Second, "", "not among the names"},
		{[]string{""}, nil, time.Second, "", "name is empty"},
		{make([]string, 10_001), nil, time.Second, "", "limit of 10000"},
		{[]string{"a"}, nil, 0, "", "lease of at least 100ms"},
		{[]string{"a"}, nil, time.Second, "\x1b[2J", "control character"},
	} {
		if _, err := NewRequest(c.names, c.writes, c.lease, c.holder); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error saying %q", err, c.want)
		}
	}
}

// BenchmarkHandOver passes a lock on while others wait for it, and as many other names are held.
func BenchmarkHandOver(b *testing.B) {
	for _, others := range []int{100, 100_000} {
		b.Run(fmt.Sprint(others), func(b *testing.B) {
			table, ticket, token := New(), uint64(0), uint64(0)
			acquire := func(name string) {
				request, _ := NewRequest([]string{name}, []string{name}, time.Hour, "")
				ticket++
				_ = table.Acquire(0, ticket, request, true)
				table.Advance(0, func() uint64 { token++; return token })
			}
			for i := range others {
				acquire(fmt.Sprint(i))
			}
			for range others {
				acquire("hot")
			}
			for b.Loop() {
				if err := table.Release("hot", token); err != nil {
					b.Fatal(err)
				}
				acquire("hot")
			}
		})
	}
}
