package tcpstore

import (
	"bufio"
	"bytes"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

// encode writes fields as the client does: a string with its length, and numbers in their own widths.
func encode(fields ...any) (wire []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case opcode:
			wire = append(wire, byte(field))
		case byte:
			wire = append(wire, field)
		case uint32:
			wire = order.AppendUint32(wire, field)
		case int:
			wire = appendNumber(wire, int64(field))
		case string:
			wire = appendBytes(wire, []byte(field))
		}
	}
	return wire
}

func (r request) encode() []byte {
	fields := []any{r.op}
	if r.op == opCheck || r.op == opWait || r.op == opMultiGet || r.op == opMultiSet {
		fields = append(fields, len(r.keys))
	}
	for i, key := range r.keys {
		each := len(r.values) / len(r.keys)
		fields = append(fields, key)
		for _, value := range r.values[i*each : (i+1)*each] {
			fields = append(fields, string(value))
		}
	}
	switch r.op {
	case opValidate, opPing:
		fields = append(fields, uint32(r.number))
	case opAdd, opBarrier:
		fields = append(fields, int(r.number))
	}
	return encode(fields...)
}

func FuzzReadRequest(f *testing.F) {
	f.Add(encode(opValidate, uint32(magic), opPing, uint32(7), opAdd, "init/", 1))
	f.Add(encode(opMultiSet, 2, "a", "1", "b", "", opWait, 1, "a", opCancelWait))
	f.Add(encode(opCompareSet, "k", "old", "new", opListKeys, opBarrier, "b", -1))
	f.Add(encode(opGet, -1))
	f.Fuzz(func(t *testing.T, wire []byte) {
		reader := bufio.NewReader(bytes.NewReader(wire))
		for rest := wire; ; {
			r, err := readRequest(reader)
			if err != nil {
				return
			}
			var same bool
			if rest, same = bytes.CutPrefix(rest, r.encode()); !same {
				t.Fatalf("%q was read as %+v", rest, r)
			}
		}
	})
}

func FuzzStoreKey(f *testing.F) {
	for _, key := range []string{"", "/default_pg/0//cpu//0/1", "%41", "\xff\x00", "\uFFFD世+ "} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		stored := storeKey(key)
		if back, ok := clientKey(stored); !ok || back != key || !utf8.ValidString(stored) {
			t.Errorf("%q is stored as %q, and comes back as %q", key, stored, back)
		}
	})
}

func TestLengthsAreNotBelieved(t *testing.T) {
	for want, wire := range map[string][]byte{
		"a key length of 8193 is over":           encode(opGet, maxKeyBytes+1),
		"a value length of 18446744073709551615": encode(opSet, "key", -1),
		"a key count of 131073":                  encode(opWait, maxKeys+1),
		"unexpected EOF":                         encode(opMultiSet, maxKeys, "key", maxValueBytes),
		"opcode 19 is unknown":                   {19},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readRequest(bufio.NewReader(bytes.NewReader(wire)))
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), want) || spent > 1<<20 {
			t.Errorf("%q fails with %v after allocating %d bytes, want %q", wire, err, spent, want)
		}
	}
}
