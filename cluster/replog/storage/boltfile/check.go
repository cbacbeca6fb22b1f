// Package boltfile checks a bolt file before bolt sees it, and is the only code that knows bolt's private format.
//
// Bolt's own Check runs too late. To open a file, bolt walks its pages through a memory map in a goroutine of
// its own, where a bad one panics, faults or loops. And on a bad meta page it silently returns to the
// transaction before, which here would drop an acknowledged write.
package boltfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

const (
	boltMagic    = 0xED0CDAED
	boltVersion  = 2
	pageHeader   = 16 // id, kind, element count, overflow pages
	elementBytes = 16
	bucketHeader = 16 // root page, sequence
	metaBytes    = 64
	branchPage   = 1
	leafPage     = 2
	bucketFlag   = 1
	maxTreeDepth = 32
)

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

type boltMeta struct{ pageSize, root, pages, transaction uint64 }

func readBoltMeta(file io.ReaderAt, offset uint64) (boltMeta, error) {
	page := make([]byte, pageHeader+metaBytes)
	if _, err := file.ReadAt(page, int64(offset)); err != nil {
		return boltMeta{}, fmt.Errorf("the file is truncated: %w", err)
	}
	meta, sum := page[pageHeader:], fnv.New64a()
	sum.Write(meta[:56])
	if u32(meta) != boltMagic || u64(meta[56:]) != sum.Sum64() || u32(meta[8:]) < 512 {
		return boltMeta{}, errors.New("a header fails its checksum")
	}
	if u32(meta[4:]) != boltVersion {
		return boltMeta{}, fmt.Errorf("it has version %d of bolt's format, not %d", u32(meta[4:]), boltVersion)
	}
	return boltMeta{pageSize: u32(meta[8:]), root: u64(meta[16:]), pages: u64(meta[40:]), transaction: u64(meta[48:])}, nil
}

// Check reads the pages of a file with plain reads, and says what is wrong with them.
func Check(file io.ReaderAt, size uint64) error {
	_, err := pagesInUse(file, size)
	return err
}

func pagesInUse(file io.ReaderAt, size uint64) ([]bool, error) {
	meta, err := readBoltMeta(file, 0)
	if err != nil {
		return nil, err
	}
	if other, err := readBoltMeta(file, meta.pageSize); err != nil {
		return nil, err
	} else if other.transaction > meta.transaction {
		meta = other
	}
	if meta.pages > size/meta.pageSize {
		return nil, fmt.Errorf("the file is truncated to %d of %d pages", size/meta.pageSize, meta.pages)
	}
	c := boltChecker{file: file, boltMeta: meta, used: make([]bool, meta.pages)}
	return c.used, c.tree(meta.root, place{buckets: true})
}

type boltChecker struct {
	boltMeta
	file io.ReaderAt
	used []bool
}

// place is what a page's position in the tree demands of it.
type place struct {
	from, before []byte // bounds of its keys; nil is open
	buckets      bool   // its values are buckets, as in the top tree only
	depth        int
}

func (c *boltChecker) tree(id uint64, at place) error {
	if id < 2 || id >= c.pages || at.depth > maxTreeDepth {
		return fmt.Errorf("page %d is out of place", id)
	}
	page := make([]byte, pageHeader)
	if _, err := c.file.ReadAt(page, int64(id*c.pageSize)); err != nil {
		return err
	}
	span := u32(page[12:]) + 1
	if u64(page) != id || id+span > c.pages {
		return fmt.Errorf("page %d has a bad header", id)
	}
	for i := id; i < id+span; i++ {
		if c.used[i] {
			return fmt.Errorf("page %d is used twice", i)
		}
		c.used[i] = true
	}
	page = make([]byte, span*c.pageSize)
	if _, err := c.file.ReadAt(page, int64(id*c.pageSize)); err != nil {
		return err
	}
	return c.page(id, page, at)
}

func (c *boltChecker) page(id uint64, page []byte, at place) error {
	elements, ok := parsePage(page, at)
	if !ok {
		return fmt.Errorf("page %d is garbled", id)
	}
	for i, e := range elements {
		var err error
		below := place{depth: at.depth + 1}
		switch {
		case u16(page[8:]) == branchPage:
			below.from, below.before, below.buckets = e.key, at.before, at.buckets
			if i+1 < len(elements) {
				below.before = elements[i+1].key
			}
			err = c.tree(e.child, below)
		case !at.buckets:
		case len(e.value) < bucketHeader:
			err = fmt.Errorf("page %d has a garbled bucket", id)
		case u64(e.value) == 0: // a small bucket lies within its parent's page
			err = c.page(id, e.value[bucketHeader:], below)
		default:
			err = c.tree(u64(e.value), below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type element struct {
	key, value []byte
	child      uint64
}

// parsePage also demands that the elements are packed as bolt packs them,
// which exposes a changed count.
func parsePage(page []byte, at place) ([]element, bool) {
	if len(page) < pageHeader {
		return nil, false
	}
	kind, count := u16(page[8:]), u16(page[10:])
	next := pageHeader + count*elementBytes
	mayBeEmpty := kind == leafPage && at.from == nil
	if kind != branchPage && kind != leafPage || next > uint64(len(page)) || count == 0 && !mayBeEmpty {
		return nil, false
	}
	elements := make([]element, count)
	for i := range count {
		offset := pageHeader + i*elementBytes
		raw, e := page[offset:], &elements[i]
		var position, keyBytes, valueBytes uint64
		if kind == branchPage {
			position, keyBytes, e.child = u32(raw), u32(raw[4:]), u64(raw[8:])
		} else {
			position, keyBytes, valueBytes = u32(raw[4:]), u32(raw[8:]), u32(raw[12:])
			if (u32(raw)&bucketFlag != 0) != at.buckets {
				return nil, false
			}
		}
		end := next + keyBytes + valueBytes
		if offset+position != next || keyBytes == 0 || end > uint64(len(page)) {
			return nil, false
		}
		e.key, e.value, next = page[next:next+keyBytes], page[next+keyBytes:end], end
		if bytes.Compare(e.key, at.from) < 0 || at.before != nil && bytes.Compare(e.key, at.before) >= 0 ||
			i > 0 && bytes.Compare(e.key, elements[i-1].key) <= 0 {
			return nil, false
		}
	}
	return elements, true
}
