package boltfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// everyKindOfPage returns a file with branches, overflow pages and a bucket that lies within its parent.
func everyKindOfPage(t *testing.T) (path string, stats bbolt.BucketStats) {
	path = filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoFreelistSync: true})
	must(t, err)
	for name, count := range map[string]int{"large": 3000, "small": 1} {
		must(t, db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucket([]byte(name))
			for i := 0; i < count && err == nil; i++ {
				err = bucket.Put(fmt.Appendf(nil, "%08d", i), make([]byte, i%100*i%10_000))
			}
			return err
		}))
	}
	must(t, db.View(func(tx *bbolt.Tx) error { stats = tx.Cursor().Bucket().Stats(); return nil }))
	must(t, db.Close())
	return path, stats
}

// This fails when a new bbolt lays out its pages in another way.
func TestTheCheckVisitsThePagesThatBoltCounts(t *testing.T) {
	path, stats := everyKindOfPage(t)
	if stats.BranchPageN == 0 || stats.LeafOverflowN == 0 || stats.InlineBucketN == 0 {
		t.Fatalf("the file lacks a kind of page: %+v", stats)
	}
	data, err := os.ReadFile(path)
	must(t, err)
	used, err := pagesInUse(bytes.NewReader(data), uint64(len(data)))
	must(t, err)
	visited := 0
	for _, is := range used {
		if is {
			visited++
		}
	}
	if counted := stats.BranchPageN + stats.BranchOverflowN + stats.LeafPageN + stats.LeafOverflowN; visited != counted {
		t.Errorf("it visited %d pages, and bolt counts %d", visited, counted)
	}
}

// When this fails because bolt notices, the check may no longer be needed.
func TestBoltAloneDropsATransactionWhoseMetaPageIsDamaged(t *testing.T) {
	path, _ := everyKindOfPage(t)
	data, err := os.ReadFile(path)
	must(t, err)
	pageSize, latest := os.Getpagesize(), 0
	first, _ := readBoltMeta(bytes.NewReader(data), 0)
	if second, _ := readBoltMeta(bytes.NewReader(data), uint64(pageSize)); second.transaction > first.transaction {
		latest = pageSize
	}
	data[latest+pageHeader+metaBytes-1] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
	if Check(bytes.NewReader(data), uint64(len(data))) == nil {
		t.Error("the check passes")
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bbolt.Tx) error {
		if tx.Bucket([]byte("large")) != nil && tx.Bucket([]byte("small")) != nil {
			t.Error("bolt has both transactions")
		}
		return <-tx.Check()
	}))
}
