package backup

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/dfnode/dfnode/internal/rpc/fault"
)

var sampleInfo = Info{ClusterID: "c", Index: 7, SavedAt: time.Unix(1e9, 0).UTC(), Version: "v1", FormatLevel: 1, Objects: map[string]int64{"job": 2}}

func sample(t testing.TB, state []byte) []byte {
	var file bytes.Buffer
	if err := Write(&file, sampleInfo, bytes.NewReader(state)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAStateOfAnySizeComesBackThroughPieces(t *testing.T) {
	for _, size := range []int{0, 1, 32, 33, bufferBytes - 1, bufferBytes + 32, 2*PieceBytes + 5} {
		state := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		var pieces [][]byte
		if _, err := Sender(func(piece []byte) error { pieces = append(pieces, nil, piece); return nil }).Write(sample(t, state)); err != nil {
			t.Fatal(err)
		}
		r, err := NewReader(Joined(func() (piece []byte, err error) {
			if len(pieces) == 0 {
				return nil, io.EOF
			}
			piece, pieces = pieces[0], pieces[1:]
			return piece, nil
		}))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, state) || !reflect.DeepEqual(r.Info, sampleInfo) {
			t.Errorf("a state of %d bytes came back as %d with %+v: %v", size, len(got), r.Info, err)
		}
	}
}

func TestAnyDamageIsFound(t *testing.T) {
	good := sample(t, []byte("the state"))
	damaged := [][]byte{append(slices.Clone(good), '\n'), bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n"))}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x10
		damaged = append(damaged, flipped, good[:i])
	}
	for _, file := range damaged {
		if _, err := Check(bytes.NewReader(file)); !fault.Invalid.Has(err) || !strings.Contains(err.Error(), "damaged") {
			t.Fatalf("%q got %v", file, err)
		}
	}
}

func TestANewerFormatAndAFailedReadAreNotCalledDamage(t *testing.T) {
	if _, err := Check(strings.NewReader(magic + "2\n\x00")); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a newer backup got %v", err)
	}
	good, broken := sample(t, []byte("the state")), errors.New("broken")
	for i := range good {
		if _, err := Check(io.MultiReader(bytes.NewReader(good[:i]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Fatalf("a read that failed after %d bytes got %v", i, err)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(sample(f, []byte("the state")))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, whole := Check(bytes.NewReader(file))
		if _, bytewise := Check(iotest.OneByteReader(bytes.NewReader(file))); (whole == nil) != (bytewise == nil) {
			t.Fatalf("read whole it gets %v, and a byte at a time %v", whole, bytewise)
		}
	})
}
