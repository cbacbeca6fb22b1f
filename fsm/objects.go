package fsm

import (
	"slices"
	"strings"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/state/ordered"
	"github.com/dfnode/dfnode/internal/state/record"
)

// Object is something named that calls act and wait on. Size and Deadline must come out the same
// after a save and a load.
type Object interface {
	// Size estimates its bytes of memory.
	Size() int64
	// Deadline is when it next has work to do, or ordered.Never. After Proceed, it is in the future.
	Deadline() time.Duration
	Save(*record.Writer)
	// Clone returns, in constant time, an object that takes over. The original is only saved afterwards.
	Clone() Object
	// Proceed runs after each change and at its deadline. It ends waits with Tx.Answer.
	Proceed(t *Tx)
	// Forget drops a wait without answering any, and says what that one was waiting for.
	Forget(t *Tx, ticket uint64) string
	// AfterRestore runs when the object comes back from a backup, before Proceed. Its waits are withdrawn,
	// and the state's counters are above all that were issued since. It ends every lease, claim and lock,
	// and draws anew from those counters whatever version or token it would otherwise count up itself.
	AfterRestore(t *Tx)
}

// slot holds an object with what the state knows of it.
type slot struct {
	Object
	owner    string // the key of the object whose end deletes this one, if any
	revision uint64
	// As entered in the state's counts and objectTimers.
	standing Standing
	size     int64
	deadline time.Duration
}

// Copy is how the tree of objects copies on write.
func (s *slot) Copy() *slot {
	copied := *s
	copied.Object = s.Clone()
	return &copied
}

// Topic is something that a read can wait on.
type Topic struct {
	// Object is an object's key.
	Object string
	// Part is empty for any change of the object. Objects announce other parts with Tx.Notify.
	Part string
}

// AllParts is the Part of a change that wakes every read that waits on the object.
const AllParts = "*"

// NextRevision returns a number above every revision, version and lock token so far.
func (t *Tx) NextRevision() uint64 {
	t.lastRevision++
	return t.lastRevision
}

func (s *State) addObject(key string, added *slot) {
	added.deadline = ordered.Never
	s.objects.Set(key, added)
	if added.owner != "" {
		s.owned.Add(added.owner, key)
	}
	s.share(added.Object, +1)
	s.account(key, added)
}

// account brings an object's share of the limits, and its timer, up to date.
func (s *State) account(key string, held *slot) {
	size, deadline := held.Size(), held.Deadline()
	s.bytes += size - held.size
	s.objectTimers.Move(key, held.deadline, deadline)
	s.countAs(held.standing, -1)
	held.size, held.deadline, held.standing = size, deadline, standingOf(held.Object)
	s.countAs(held.standing, +1)
}

// RemoveObject deletes an object and those it owns, and fails their waits.
func (t *Tx) RemoveObject(key string) {
	t.serveDue(key)
	removed, _ := t.objects.Delete(key)
	t.bytes -= removed.size
	t.countAs(removed.standing, -1)
	t.share(removed.Object, -1)
	t.objectTimers.Move(key, removed.deadline, ordered.Never)
	t.owned.Remove(removed.owner, key)
	kind, name, _ := strings.Cut(key, "/")
	for _, ticket := range t.waitsOn.With(key) {
		t.Answer(ticket, Failure(fault.Deleted.Errorf("%s %q was deleted while the call waited", kind, name)))
	}
	t.Notify(key, AllParts)
	for _, dependent := range t.owned.With(key) {
		t.RemoveObject(dependent)
	}
}

func (t *Tx) touch(key string) {
	if n := len(t.touched); n == 0 || t.touched[n-1] != key {
		t.touched = append(t.touched, key)
	}
}

// Notify wakes the reads that wait on a part of an object.
func (t *Tx) Notify(key, part string) {
	changes, change := t.result.Changes, Topic{key, part}
	if n := len(changes); n == 0 || changes[n-1] != change {
		t.result.Changes = append(t.result.Changes, change)
	}
}

// Settle advances the touched objects. One may touch others, or remove itself, as it advances.
func (t *Tx) Settle() {
	for len(t.touched) > 0 {
		keys := t.touched
		t.touched = nil
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if held, ok := t.objects.GetMut(key); ok {
				held.Proceed(t)
			}
			if held, ok := t.objects.GetMut(key); ok {
				t.askCallers(key, held.Object)
				held.revision = t.NextRevision()
				t.account(key, held)
				t.Notify(key, "")
			}
		}
	}
}

// NextGeneration returns a number above that of every generation so far.
func (t *Tx) NextGeneration() uint64 {
	t.lastGeneration++
	return t.lastGeneration
}

// Revision returns the highest revision, version or lock token so far.
func (s *State) Revision() uint64 { return s.lastRevision }

// RaiseRevision is for an object that counts revisions itself, so that a later one of its name starts above them.
func (t *Tx) RaiseRevision(to uint64) { t.lastRevision = max(t.lastRevision, to) }
