//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dfnode/dfnode/internal/rpc/wire"
	"github.com/dfnode/dfnode/internal/testing/scratch"
)

func TestEveryDTypeComesBack(t *testing.T) {
	u := newUser(t)
	values := [][2]string{
		{"bool:2", `[true,false]`}, {"int8", `-128`}, {"int16", `32767`}, {"int32:2x?", `[[],[]]`},
		{"int64", `-9223372036854775807`}, {"uint8:?", `[0,255]`}, {"uint16", `65535`}, {"uint32", `4294967295`},
		{"uint64", `18446744073709551615`}, {"float16", `0.1`}, {"bfloat16", `"NaN"`}, {"float32:2x1", `[[0.1],["-Infinity"]]`},
		{"float64", `-0.0`}, {"complex64", `[1.5,2.0]`}, {"complex128:1", `[[0.1,1e+300]]`}, {"string:2", `["é<",{"base64":"/w=="}]`},
	}
	var specs, texts []string
	for _, v := range values {
		specs, texts = append(specs, v[0]), append(texts, v[1])
	}
	name := u.create(specs...)
	for i, text := range texts {
		u.feeding(`{"key":"k","value":`+text+`}`).barrier("insert", name, fmt.Sprint("--component=", i)).ok()
	}
	equal(t, u.barrier("take", name).ok(), `{"index":0,"key":"k","values":[`+strings.Join(texts, ",")+"]}\n")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	u := newUser(t)
	const clean = `{"key":"é","value":[1]}` + "\n" + `{"key":"😀","value":[2,3]}` + "\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return encoded
	}
	name, path := u.create("int32:?"), filepath.Join(t.TempDir(), "input.jsonl")
	for _, text := range []string{
		clean, "\ufeff" + clean, strings.TrimSpace(clean), "\n \t\r\n" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		equal(t, u.barrier("insert", name, "--component=0", path).column("inserted"), "2")
		take := u.barrier("take", name, "-n2")
		equal(t, take.column("key")+" "+take.column("values"), "é 😀 [[1]] [[2 3]]")
	}
}

func TestBadLineInsertsNothing(t *testing.T) {
	u := newUser(t)
	name := u.create("uint8", "uint8")
	u.insert(name, 0, `old "key"`).ok()
	for line, phrase := range map[string]string{
		`{"key":"b","value":256}`:         "256 does not fit uint8",
		`{"key":"b","value":[1]}`:         "found an array",
		`{"key":"b"}`:                     `"value" is missing`,
		`{"key":"b","value":1,"extra":1}`: `unknown field "extra"`,
		"{\"key\":\"\xff\",\"value\":1}":  "invalid UTF-8",
		`b,1`:                             "not valid JSON",
		`{"key":"old \"key\"","value":1}`: "already",
		`{"key":"` + strings.Repeat("k", 2000) + `","value":1}`: "key limit",
	} {
		insert := u.feeding(`{"key":"a","value":1}`+"\n\n"+line).barrier("insert", name, "--component=0", "-")
		equal(t, fmt.Sprint(insert.fails(2, "INVALID_ARGUMENT", "line 3: ", phrase, "nothing was inserted")["line"]), "3")
	}
	u.insert(name, 0, "a", "b", "a").fails(2, "INVALID_ARGUMENT", "line 1, and again line 3")
	u.insert(name, 2, "a").fails(2, "INVALID_ARGUMENT", "component 2 is out of range")
	u.insert(name+"-none", 0, "a").fails(1, "NOT_FOUND")
	equal(t, u.field(name, "incomplete"), "1")
}

// wideLines returns lines whose values take 1 MiB each.
func wideLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"key":"k%d","value":"%s"}`+"\n", i+1, strings.Repeat("v", 1<<20-4))
	}
	return lines.String()
}

func TestLargeInput(t *testing.T) {
	u := newUser(t)
	name := u.create("string", "string")
	insert := func(text string, flags ...string) *command {
		return u.feeding(text).barrier(append([]string{"insert", name, "--component=0", "--timeout=1m"}, flags...)...)
	}
	insert(wideLines(16)+"oops").fails(2, "INVALID_ARGUMENT", "line 17: ", "nothing was inserted")
	equal(t, u.field(name, "incomplete"), "0")

	failure := insert(wideLines(20)+"oops").fails(2, "INVALID_ARGUMENT", "line 21: ", "inserted 19 values, from lines 1 to 19")
	equal(t, fmt.Sprint(failure["inserted"], " ", failure["inserted_through_line"]), "19 19")
	equal(t, u.field(name, "incomplete"), "19")

	equal(t, insert(wideLines(20), "--skip-duplicates").ok(), `{"inserted":1,"skipped":19}`+"\n")
	insert(`{"key":"k","value":"`+strings.Repeat("v", 18<<20)+`"}`).fails(1, "RESOURCE_EXHAUSTED", "line 1: ", "limit")
	u.barrier("delete", name).ok()
}

func TestMoreKeysThanOneRequestHolds(t *testing.T) {
	t.Parallel()
	u := user{t: t}.at(scratch.ForTest(t, 1).Endpoints()...).with("DFNODE_TIMEOUT=1m")
	keys := make([]string, wire.MaxKeys+1)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	name := u.create("int8")
	u.insert(name, 0, keys...).ok()
	equal(t, u.field(name, "ready"), strconv.Itoa(len(keys)))
}

type endless struct{}

func (endless) Read(data []byte) (int, error) {
	for i := range data {
		data[i] = '['
	}
	return len(data), nil
}

func TestEndlessLineIsRefused(t *testing.T) {
	u := newUser(t)
	u.piping(endless{}).barrier("insert", u.create("int8"), "--component=0").fails(1, "RESOURCE_EXHAUSTED", "line 1: ", "line limit")
}

func TestOpenPipe(t *testing.T) {
	u := newUser(t)
	name := u.create("int8")
	piped, pipe := u.pipe()
	insert := piped.barrier("insert", name, "--component=0", "--flush-every=20ms")
	for _, key := range []string{"a", "b"} {
		_, _ = io.WriteString(pipe, `{"key":"`+key+`","value":1}`+"\n")
		equal(t, u.barrier("take", name).column("key"), key)
	}
	insert.signal(os.Interrupt).fails(130, "CANCELLED", "inserted 2 values")
}

func TestInsertWaitsForRoom(t *testing.T) {
	u := newTimedUser(t)
	name := u.create("int8", "--capacity=1")
	u.insert(name, 0, "a").ok()
	u.with("DFNODE_TIMEOUT="+briefly).insert(name, 0, "late").fails(3, "DEADLINE_EXCEEDED", "nothing was inserted")
	waiting := u.insert(name, 0, "b")
	u.await(name, "waiting_inserts", "1")
	equal(t, u.barrier("take", name).column("key"), "a")
	waiting.ok()
	equal(t, u.barrier("take", name).column("key"), "b")
}
