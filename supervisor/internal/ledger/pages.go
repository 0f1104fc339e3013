package ledger

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"os"
)

// bbolt trusts its file. A wrong size makes it allocate gigabytes, a wrong page
// number makes it loop, and a wrong key in a branch hides records. So we read
// each page before bbolt does. These are the facts of its format, version 2.
const (
	pageHead    = 16 // id u64, kind u16, count u16, further pages u32
	elementSize = 16 // in a branch: offset u32, key size u32, child u64; in a leaf: flags, offset, key size, value size, all u32
	bucketHead  = 16 // root page u64, or 0 if the only leaf follows; sequence u64

	branchPage, leafPage, freeListPage = 0x01, 0x02, 0x10
	bucketFlag                         = 1

	// Offsets in each of the two meta pages.
	metaPageSize, metaRoot, metaFreeList, metaPages, metaCommit, metaSum, metaEnd = 24, 32, 48, 56, 64, 72, 80
)

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// pages is a bbolt file whose meta pages, free list and list of buckets are sound.
type pages struct {
	file    *os.File
	size    uint64            // of a page
	taken   []bool            // by page: it is free, or was reached already
	buckets map[string][]byte // by name: its head, and its leaf if that is inline
}

func readPages(file *os.File) (*pages, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	meta, err := newestMeta(file)
	if err != nil {
		return nil, err
	}
	p := &pages{file: file, size: u32(meta[metaPageSize:]), buckets: map[string][]byte{}}
	total := u64(meta[metaPages:])
	if total > uint64(info.Size())/p.size {
		return nil, damaged("the file is cut short")
	}
	p.taken = make([]bool, total)
	if err := p.take(0, 2); err != nil {
		return nil, err
	}
	if err := p.takeFree(u64(meta[metaFreeList:])); err != nil {
		return nil, err
	}
	buckets := walk{p, bucketFlag, func(name, bucket []byte) { p.buckets[string(name)] = bucket }}
	return p, buckets.from(u64(meta[metaRoot:]), nil, nil)
}

// newestMeta wants both meta pages sound. bbolt would go back to the older one,
// which undoes the last commit, and so unspends a nonce.
func newestMeta(file *os.File) (newest []byte, err error) {
	var at int64
	for range 2 {
		meta, sum := make([]byte, metaEnd), fnv.New64a()
		if _, err := file.ReadAt(meta, at); err != nil {
			return nil, damaged(err)
		}
		sum.Write(meta[pageHead:metaSum])
		if at = int64(u32(meta[metaPageSize:])); sum.Sum64() != u64(meta[metaSum:]) || at < metaEnd {
			return nil, damaged("a meta page fails its checksum")
		}
		if newest == nil || u64(meta[metaCommit:]) > u64(newest[metaCommit:]) {
			newest = meta
		}
	}
	return newest, nil
}

// take lets each page have one use, which rules out loops and stale pages.
func (p *pages) take(first, count uint64) error {
	if total := uint64(len(p.taken)); first > total || count > total-first {
		return damaged("a page runs past the end of the file")
	}
	for id := first; id < first+count; id++ {
		if p.taken[id] {
			return damaged("a page has two uses")
		}
		p.taken[id] = true
	}
	return nil
}

// read returns a page with the further pages that it spans.
func (p *pages) read(id uint64) ([]byte, error) {
	page, err := p.readRun(nil, id, 1)
	if err != nil {
		return nil, err
	}
	if u64(page) != id {
		return nil, damaged("a page is out of place")
	}
	return p.readRun(page, id+1, u32(page[12:]))
}

func (p *pages) readRun(before []byte, first, count uint64) ([]byte, error) {
	if err := p.take(first, count); err != nil {
		return nil, err
	}
	run := append(before, make([]byte, count*p.size)...)
	if _, err := p.file.ReadAt(run[len(before):], int64(first*p.size)); err != nil {
		return nil, damaged(err)
	}
	return run, nil
}

func (p *pages) takeFree(id uint64) error {
	page, err := p.read(id)
	if err != nil {
		return err
	}
	count, ids := u16(page[10:]), page[pageHead:]
	if count == 0xffff { // too many for the head
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freeListPage || count > uint64(len(ids)/8) {
		return damaged("the list of free pages is malformed")
	}
	for i := range count {
		if err := p.take(u64(ids[8*i:]), 1); err != nil {
			return err
		}
	}
	return nil
}

// records checks a bucket's pages, and visits its records. Call it once for each bucket.
func (p *pages) records(name string, visit func(key, value []byte)) error {
	bucket, exists := p.buckets[name]
	switch w := (walk{p, 0, visit}); {
	case !exists:
		return nil
	case len(bucket) >= bucketHead && u64(bucket) != 0:
		return w.from(u64(bucket), nil, nil)
	case len(bucket) >= bucketHead+pageHead && u64(bucket[bucketHead:]) == 0 && u16(bucket[bucketHead+8:]) == leafPage:
		return w.page(bucket[bucketHead:], nil, nil)
	}
	return damaged("the bucket " + name + " is malformed")
}

// A walk goes through one tree, whose leaves hold either buckets or records.
type walk struct {
	*pages
	flags uint64
	visit func(key, value []byte)
}

// from walks the tree under a page. Its keys must be at least low and, unless
// that is nil, below high: a search would look elsewhere for any other.
func (w walk) from(id uint64, low, high []byte) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	return w.page(page, low, high)
}

func (w walk) page(page, low, high []byte) error {
	all, sound := w.elements(page)
	if !sound {
		return damaged("a page is malformed")
	}
	for i, e := range all {
		next := high
		if i+1 < len(all) {
			next = all[i+1].key
		}
		if bytes.Compare(e.key, low) < 0 || next != nil && bytes.Compare(e.key, next) >= 0 {
			return damaged("its keys are out of order")
		}
		if e.value != nil {
			w.visit(e.key, e.value)
		} else if err := w.from(e.child, e.key, next); err != nil {
			return err
		}
	}
	return nil
}

// An element has a value in a leaf, and a child in a branch.
type element struct {
	key, value []byte
	child      uint64
}

// elements takes a page only as bbolt writes one: keys and values follow the
// elements, and each other, with no gap.
func (w walk) elements(page []byte) (all []element, sound bool) {
	kind, count, end := u16(page[8:]), u16(page[10:]), uint64(len(page))
	data := pageHead + count*elementSize
	if data > end || kind != leafPage && (kind != branchPage || count == 0) {
		return nil, false
	}
	all = make([]element, count)
	for i := range count {
		at := pageHead + i*elementSize
		e := page[at:]
		offset, keySize, valueSize := u32(e), u32(e[4:]), uint64(0)
		if kind == leafPage {
			offset, keySize, valueSize = u32(e[4:]), u32(e[8:]), u32(e[12:])
		}
		if at+offset != data || keySize == 0 || keySize+valueSize > end-data || kind == leafPage && u32(e) != w.flags {
			return nil, false
		}
		if all[i].key = page[data:][:keySize]; kind == leafPage {
			all[i].value = page[data+keySize:][:valueSize]
		} else {
			all[i].child = u64(e[8:])
		}
		data += keySize + valueSize
	}
	return all, true
}
