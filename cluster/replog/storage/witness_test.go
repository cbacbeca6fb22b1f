package storage

import (
	"errors"
	"reflect"
	"testing"
)

func TestACopyLacksTheStartsAfterIt(t *testing.T) {
	d := openMember(t, t.TempDir())
	must(t, d.Log.SetStarts(Starts{}.Next()))
	copied := reopen(t, d).Log.Starts()
	first, second := copied.Latest(), copied.Next().Latest()
	for restarts := range keptStarts {
		if copied.Lacks(first) || copied.Lacks(Start{}) || !copied.Lacks(second) {
			t.Fatalf("misjudged after %d restarts of the copy", restarts)
		}
		copied = copied.Next()
	}
	if len(copied.IDs) != keptStarts || copied.Latest().Number != keptStarts+1 || copied.Lacks(first) {
		t.Fatalf("it keeps %d starts, up to %v", len(copied.IDs), copied.Latest())
	}
}

var someWitnessed = Witnessed{Nodes: map[string]Sighting{"n2@x": {Start{3, 1 << 63}, Position{4, 567}}}, Committed: Position{4, 560}}

func TestWhatWasWitnessedLastsOrIsRefused(t *testing.T) {
	d := openMember(t, t.TempDir())
	must(t, d.SetWitnessed(someWitnessed))
	if got, err := d.Witnessed(); err != nil || !reflect.DeepEqual(got, someWitnessed) {
		t.Fatalf("got %v, %v", got, err)
	}
	replace(witnessFile, "567", "568")(t, d.path)
	if _, err := d.Witnessed(); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func FuzzDecodeWitnessed(f *testing.F) {
	f.Add(encodeWitnessed(someWitnessed))
	f.Fuzz(func(t *testing.T, data []byte) {
		if w, err := decodeWitnessed(data); err == nil {
			_, err = decodeWitnessed(encodeWitnessed(w))
			must(t, err)
		} else if !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
