package storage

import "testing"

func TestProgressNeverGoesBack(t *testing.T) {
	d := openMember(t, t.TempDir())
	want := func(last, progress Position) {
		t.Helper()
		if d.Log.Last() != last || d.Log.Progress() != progress {
			t.Fatalf("the log ends at %v with progress %v, want %v and %v", d.Log.Last(), d.Log.Progress(), last, progress)
		}
	}
	must(t, d.Log.SetUint64([]byte(termKey), 2))
	appendEntries(t, d, 1, 5, 1, 1)
	want(Position{1, 5}, Position{2, 0})
	appendEntries(t, d, 6, 9, 2, 1)
	want(Position{2, 9}, Position{2, 9})
	must(t, d.Log.SetUint64([]byte(termKey), 4))
	must(t, d.Log.DeleteRange(6, 9))
	want(Position{1, 5}, Position{4, 0})
	must(t, beginSnapshot(t, d, 20, 4).Close())
	want(Position{4, 20}, Position{4, 20})
	for p, never := range map[Position]bool{{2, 9}: false, {2, 10}: true, {3, 0}: true, {4, 0}: false, {4, 20}: false, {4, 21}: true} {
		if d.Log.NeverReached(p) != never {
			t.Errorf("NeverReached(%v) is %t", p, !never)
		}
	}
	d = reopen(t, d)
	want(Position{4, 20}, Position{4, 20})
	appendEntries(t, d, 21, 30, 4, 1)
	must(t, d.Log.DeleteRange(21, 25))
	want(Position{4, 30}, Position{4, 30})
}
