package disk

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// play runs steps such as "write a text" and "sync a" in a new directory, and returns what each file then holds.
func play(t *testing.T, steps string, torn *rand.Rand) map[string]string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	d := New(dir)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(dir, 0o700))
	check(d.Attach())
	for step := range strings.SplitSeq(steps, ";") {
		words := append(strings.Fields(step), "", "")
		switch path := filepath.Join(dir, words[1]); words[0] {
		case "write":
			check(os.WriteFile(path, []byte(words[2]), 0o600))
		case "mkdir":
			check(os.Mkdir(path, 0o700))
		case "rename":
			check(os.Rename(path, filepath.Join(dir, words[2])))
		case "remove":
			check(os.Remove(path))
		case "sync":
			file, err := os.Open(path)
			check(err)
			check(d.Sync(file))
			check(file.Close())
		case "cut":
			_, err := d.LosePower(torn)
			check(err)
		}
	}
	files := map[string]string{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}

func TestOnlyWhatWasSyncedSurvives(t *testing.T) {
	const saved = "write a old; sync a; sync .; "
	for steps, want := range map[string]map[string]string{
		saved + "cut":                         {"a": "old"},
		saved + "cut; cut":                    {"a": "old"},
		saved + "write a newer; cut":          {"a": "old"},
		saved + "write a n; sync a; cut":      {"a": "n"},
		saved + "cut; write a n; sync a; cut": {"a": "n"},
		saved + "remove a; cut":               {"a": "old"},
		saved + "remove a; sync .; cut":       {},
		"write a old; sync a; cut":            {},
		"write a old; sync .; cut":            {"a": ""},

		saved + "write b new; sync b; rename b a; cut":         {"a": "old"},
		saved + "write b new; sync b; rename b a; sync .; cut": {"a": "new"},
		saved + "write b new; rename b a; sync .; cut":         {"a": ""},

		"mkdir d; write d/a x; sync d/a; sync d; rename d e; sync .; cut": {"e/a": "x"},
		"mkdir d; write d/a x; sync d/a; rename d e; sync .; cut":         {},
	} {
		if got := play(t, steps, nil); !maps.Equal(got, want) {
			t.Errorf("%s: left %v, want %v", steps, got, want)
		}
	}
}

func TestTornWriteKeepsSomePages(t *testing.T) {
	const size = 64 * pageBytes
	left := []byte(play(t, "write a "+strings.Repeat("o", size)+"; sync a; sync .; write a "+strings.Repeat("n", size)+"; cut", rand.New(rand.NewPCG(1, 1)))["a"])
	if kept := bytes.Count(left, []byte("n")); len(left) != size || kept == 0 || kept == size || kept%pageBytes != 0 {
		t.Errorf("of %d bytes, %d are new", len(left), kept)
	}
}
