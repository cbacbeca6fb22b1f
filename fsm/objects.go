package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
)

// object is something named that calls act and wait on. Size and Deadline must come out the same
// after a save and a load.
type object interface {
	// Size estimates its bytes of memory.
	Size() int64
	// Deadline is when it next has work to do, or ordered.Never. After advance, it is in the future.
	Deadline() time.Duration
	Save(*record.Writer)
	// copy returns, in constant time, an object that takes over. The original is only saved afterwards.
	copy() object
	// advance runs after each change and at its deadline. It ends waits with t.answer.
	advance(t *tx)
	// withdraw forgets a wait without answering any, and says what that one was waiting for.
	withdraw(t *tx, ticket uint64) string
	// restored runs when the object comes back from a backup, before advance. Its waits are withdrawn,
	// and the state's counters are above all that were issued since. It ends every lease, claim and lock,
	// and draws anew from those counters whatever version or token it would otherwise count up itself.
	restored(t *tx)
}

// kind is a namespace of objects of one type. Its value is stored in snapshots.
type kind[T object] string

// slot holds an object with what the state knows of it.
type slot struct {
	object
	owner    string // the key of the object whose end deletes this one, if any
	revision uint64
	// As entered in the state's counts and objectTimers.
	standing standing
	size     int64
	deadline time.Duration
}

// Copy is how the tree of objects copies on write.
func (s *slot) Copy() *slot {
	copied := *s
	copied.object = s.copy()
	return &copied
}

// Topic is something that a read can wait on.
type Topic struct {
	// Object is an object's key.
	Object string
	// Part is empty for any change of the object. Objects announce other parts with tx.notify.
	Part string
}

// AllParts is the Part of a change that wakes every read that waits on the object.
const AllParts = "*"

func (k kind[T]) key(name string) string { return string(k) + "/" + name }

// get returns an object to look at, with its revision.
func (k kind[T]) get(s *state, name string) (found T, revision uint64, err error) {
	if held, ok := s.objects.Get(k.key(name)); ok {
		return held.object.(T), held.revision, nil
	}
	return found, 0, k.missing(name)
}

// edit returns an object to change.
func (k kind[T]) edit(t *tx, name string) (found T, err error) {
	key := k.key(name)
	if held, ok := t.objects.GetMut(key); ok {
		t.touch(key)
		return held.object.(T), nil
	}
	return found, k.missing(name)
}

func (k kind[T]) missing(name string) error {
	if err := wire.CheckName(string(k), name); err != nil {
		return err
	}
	return fault.NotFound.Errorf("%s %q does not exist", string(k), name)
}

// create adds an object under a free name. If owner is the key of another, it ends with that one.
func (k kind[T]) create(t *tx, name string, created T, owner string) error {
	if err := cmp.Or(t.roomForObjects(1), t.roomFor(t.addedBytes(created))); err != nil {
		return err
	}
	t.addObject(k.key(name), &slot{object: created, owner: owner})
	t.touch(k.key(name))
	return nil
}

// remove deletes an object.
func (k kind[T]) remove(t *tx, name string) error {
	_, _, err := k.get(t.state, name)
	if err == nil {
		t.removeObject(k.key(name))
	}
	return err
}

// list yields the objects whose names start with prefix and are not below from, with their revisions.
func (k kind[T]) list(s *state, prefix, from string) iter.Seq2[T, uint64] {
	return func(yield func(T, uint64) bool) {
		s.objects.Ascend(k.key(max(prefix, from)), func(key string, held *slot) bool {
			return strings.HasPrefix(key, k.key(prefix)) && yield(held.object.(T), held.revision)
		})
	}
}

// ownerName returns the name of the object whose end deletes an existing one, or nothing.
func (s *state) ownerName(key string) string {
	held, _ := s.objects.Get(key)
	_, name, _ := strings.Cut(held.owner, "/")
	return name
}

// nextRevision returns a number above every revision, version and lock token so far.
func (t *tx) nextRevision() uint64 {
	t.lastRevision++
	return t.lastRevision
}

func (s *state) addObject(key string, added *slot) {
	added.deadline = ordered.Never
	s.objects.Set(key, added)
	if added.owner != "" {
		s.owned.Add(added.owner, key)
	}
	s.share(added.object, +1)
	s.account(key, added)
}

// account brings an object's share of the limits, and its timer, up to date.
func (s *state) account(key string, held *slot) {
	size, deadline := held.Size(), held.Deadline()
	s.bytes += size - held.size
	s.objectTimers.Move(key, held.deadline, deadline)
	s.countAs(held.standing, -1)
	held.size, held.deadline, held.standing = size, deadline, standingOf(held.object)
	s.countAs(held.standing, +1)
}

// removeObject deletes an object and those it owns, and fails their waits.
func (t *tx) removeObject(key string) {
	t.serveDue(key)
	removed, _ := t.objects.Delete(key)
	t.bytes -= removed.size
	t.countAs(removed.standing, -1)
	t.share(removed.object, -1)
	t.objectTimers.Move(key, removed.deadline, ordered.Never)
	t.owned.Remove(removed.owner, key)
	kind, name, _ := strings.Cut(key, "/")
	for _, ticket := range t.waitsOn.With(key) {
		t.answer(ticket, Failure(fault.Deleted.Errorf("%s %q was deleted while the call waited", kind, name)))
	}
	t.notify(key, AllParts)
	for _, dependent := range t.owned.With(key) {
		t.removeObject(dependent)
	}
}

func (t *tx) touch(key string) {
	if n := len(t.touched); n == 0 || t.touched[n-1] != key {
		t.touched = append(t.touched, key)
	}
}

// notify wakes the reads that wait on a part of an object.
func (t *tx) notify(key, part string) {
	changes, change := t.result.Changes, Topic{key, part}
	if n := len(changes); n == 0 || changes[n-1] != change {
		t.result.Changes = append(t.result.Changes, change)
	}
}

// settle advances the touched objects. One may touch others, or remove itself, as it advances.
func (t *tx) settle() {
	for len(t.touched) > 0 {
		keys := t.touched
		t.touched = nil
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if held, ok := t.objects.GetMut(key); ok {
				held.advance(t)
			}
			if held, ok := t.objects.GetMut(key); ok {
				t.askCallers(key, held.object)
				held.revision = t.nextRevision()
				t.account(key, held)
				t.notify(key, "")
			}
		}
	}
}
