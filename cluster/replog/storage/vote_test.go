package storage

import (
	"encoding/binary"
	"testing"
)

func wantVote(t *testing.T, d *Dir, term uint64, candidate string) {
	t.Helper()
	gotTerm, _ := d.Log.GetUint64([]byte(voteTermKey))
	if got, _ := d.Log.Get([]byte(CandidateKey)); gotTerm != term || string(got) != candidate {
		t.Fatalf("the vote is for %q in term %d, want %q in %d", got, gotTerm, candidate, term)
	}
}

func castVote(t *testing.T, d *Dir, term uint64, candidate string) {
	t.Helper()
	must(t, d.Log.SetUint64([]byte(voteTermKey), term))
	must(t, d.Log.Set([]byte(CandidateKey), []byte(candidate)))
}

func TestAVoteIsStoredWholeOrNotAtAll(t *testing.T) {
	d := openMember(t, t.TempDir())
	castVote(t, d, 3, "n2")
	must(t, d.Log.SetUint64([]byte(voteTermKey), 4))
	must(t, d.Log.SetUint64([]byte(termKey), 5)) // no other write may take the half along
	wantVote(t, d, 3, "n2")
	d = reopen(t, d)
	wantVote(t, d, 3, "n2")
	castVote(t, d, 6, "n2") // the same candidate again
	wantVote(t, reopen(t, d), 6, "n2")
}

func TestAVoteOfTheFirstReleaseIsGrantedToNoOneAgain(t *testing.T) {
	d := openMember(t, t.TempDir())
	for term := uint64(3); term < 7; term += 2 { // the second time, after a downgrade
		must(t, d.Log.setValues(map[string][]byte{voteTermKey: binary.BigEndian.AppendUint64(nil, term), CandidateKey: []byte("n2")}))
		d = reopen(t, d)
		wantVote(t, d, term, "unknown")
		castVote(t, d, term+1, "n3")
		d = reopen(t, d)
		wantVote(t, d, term+1, "n3")
	}
}
