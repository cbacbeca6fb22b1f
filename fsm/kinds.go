package fsm

import (
	"cmp"
	"iter"
	"strings"

	"github.com/dfnode/dfnode/internal/rpc/fault"
	"github.com/dfnode/dfnode/internal/rpc/wire"
)

// Kind is a namespace of objects of one type. Its value is stored in snapshots.
type Kind[T Object] string

// Key names an object among those of every kind.
func (k Kind[T]) Key(name string) string { return string(k) + "/" + name }

// Get returns an object to look at, with its revision.
func (k Kind[T]) Get(s *State, name string) (found T, revision uint64, err error) {
	if held, ok := s.objects.Get(k.Key(name)); ok {
		return held.Object.(T), held.revision, nil
	}
	return found, 0, k.Missing(name)
}

// Edit returns an object to change.
func (k Kind[T]) Edit(t *Tx, name string) (found T, err error) {
	key := k.Key(name)
	if held, ok := t.objects.GetMut(key); ok {
		t.touch(key)
		return held.Object.(T), nil
	}
	return found, k.Missing(name)
}

// Missing is the error for a name that no object has.
func (k Kind[T]) Missing(name string) error {
	if err := wire.CheckName(string(k), name); err != nil {
		return err
	}
	return fault.NotFound.Errorf("%s %q does not exist", string(k), name)
}

// Create adds an object under a free name. If owner is the key of another, it ends with that one.
func (k Kind[T]) Create(t *Tx, name string, created T, owner string) error {
	if err := cmp.Or(t.RoomForObjects(1), t.RoomFor(t.addedBytes(created))); err != nil {
		return err
	}
	t.addObject(k.Key(name), &slot{Object: created, owner: owner})
	t.touch(k.Key(name))
	return nil
}

// Remove deletes an object.
func (k Kind[T]) Remove(t *Tx, name string) error {
	_, _, err := k.Get(t.State, name)
	if err == nil {
		t.RemoveObject(k.Key(name))
	}
	return err
}

// List yields the objects whose names start with prefix and are not below from, with their revisions.
func (k Kind[T]) List(s *State, prefix, from string) iter.Seq2[T, uint64] {
	return func(yield func(T, uint64) bool) {
		s.objects.Ascend(k.Key(max(prefix, from)), func(key string, held *slot) bool {
			return strings.HasPrefix(key, k.Key(prefix)) && yield(held.Object.(T), held.revision)
		})
	}
}

// CheckFree fails unless an object could be made under the name.
func (k Kind[T]) CheckFree(s *State, name string) error {
	if _, taken := s.objects.Get(k.Key(name)); taken {
		return fault.Exists.Errorf("%s %q exists already", string(k), name)
	}
	return wire.CheckName(string(k), name)
}

// Find is Get, for where an object is often missing.
func (k Kind[T]) Find(s *State, name string) (found T, exists bool) {
	if held, ok := s.objects.Get(k.Key(name)); ok {
		return held.Object.(T), true
	}
	return found, false
}

// Put replaces an object, or adds one with an owner as Create does. Its caller has checked for room.
func (k Kind[T]) Put(t *Tx, name string, o T, owner string) {
	key := k.Key(name)
	if held, exists := t.objects.GetMut(key); exists {
		held.Object = o
	} else {
		t.addObject(key, &slot{Object: o, owner: owner})
	}
	t.touch(key)
}

// OwnedBy returns the names of the objects that end with the one whose key is given.
func (k Kind[T]) OwnedBy(s *State, owner string) (names []string) {
	for _, key := range s.owned.With(owner) {
		if name, is := strings.CutPrefix(key, k.Key("")); is {
			names = append(names, name)
		}
	}
	return names
}

// CountedSize is what an existing object adds to the state's bytes, which is its size when it last settled.
func (k Kind[T]) CountedSize(s *State, name string) int64 {
	held, _ := s.objects.Get(k.Key(name))
	return held.size
}

// Owner returns the name of the object whose end deletes an existing one, or nothing.
func (k Kind[T]) Owner(s *State, name string) string {
	held, _ := s.objects.Get(k.Key(name))
	_, owner, _ := strings.Cut(held.owner, "/")
	return owner
}
