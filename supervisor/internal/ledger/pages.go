package ledger

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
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
	file    []byte
	size    uint64            // of a page
	taken   []bool            // by page: it is free, or was reached already
	buckets map[string][]byte // by name: its head, and its leaf if that is inline
}

// need panics, as bbolt does at damage that it sees. [Ledger.transact] reports both.
func need(sound bool, fault string) {
	if !sound {
		panic(fault)
	}
}

func readPages(file []byte) *pages {
	meta := newestMeta(file)
	p := &pages{file: file, size: u32(meta[metaPageSize:]), buckets: map[string][]byte{}}
	total := u64(meta[metaPages:])
	need(total <= uint64(len(file))/p.size, "the file is cut short")
	p.taken = make([]bool, total)
	p.take(0, 2)
	p.takeFree(p.read(u64(meta[metaFreeList:])))
	buckets := walk{p, bucketFlag, func(name, bucket []byte) { p.buckets[string(name)] = bucket }}
	buckets.page(p.read(u64(meta[metaRoot:])), nil, nil)
	return p
}

// newestMeta wants both meta pages sound. bbolt would go back to the older one,
// which undoes the last commit, and so unspends a nonce.
func newestMeta(file []byte) (newest []byte) {
	var at uint64
	for range 2 {
		need(at+metaEnd <= uint64(len(file)), "the file is cut short")
		meta, sum := file[at:], fnv.New64a()
		sum.Write(meta[pageHead:metaSum])
		at = u32(meta[metaPageSize:])
		need(sum.Sum64() == u64(meta[metaSum:]) && at >= metaEnd, "a meta page fails its checksum")
		if newest == nil || u64(meta[metaCommit:]) > u64(newest[metaCommit:]) {
			newest = meta
		}
	}
	return newest
}

// take lets each page have one use, which rules out loops and stale pages.
func (p *pages) take(first, count uint64) {
	total := uint64(len(p.taken))
	need(first <= total && count <= total-first, "a page runs past the end of the file")
	for id := first; id < first+count; id++ {
		need(!p.taken[id], "a page has two uses")
		p.taken[id] = true
	}
}

// read returns a page with the further pages that it spans.
func (p *pages) read(id uint64) []byte {
	p.take(id, 1)
	page := p.file[id*p.size:]
	need(u64(page) == id, "a page is out of place")
	further := u32(page[12:])
	p.take(id+1, further)
	return page[:(1+further)*p.size]
}

func (p *pages) takeFree(page []byte) {
	count, ids := u16(page[10:]), page[pageHead:]
	if count == 0xffff { // too many for the head
		count, ids = u64(ids), ids[8:]
	}
	need(u16(page[8:]) == freeListPage && count <= uint64(len(ids)/8), "the list of free pages is malformed")
	for i := range count {
		p.take(u64(ids[8*i:]), 1)
	}
}

// records checks a bucket's pages, and visits its records. Call it once for each bucket.
func (p *pages) records(name string, visit func(key, value []byte)) {
	bucket, exists := p.buckets[name]
	if w := (walk{p, 0, visit}); len(bucket) >= bucketHead && u64(bucket) != 0 {
		w.page(p.read(u64(bucket)), nil, nil)
	} else if exists {
		need(len(bucket) >= bucketHead+pageHead && u64(bucket[bucketHead:]) == 0 && u16(bucket[bucketHead+8:]) == leafPage, "the bucket "+name+" is malformed")
		w.page(bucket[bucketHead:], nil, nil)
	}
}

// A walk goes through one tree, whose leaves hold either buckets or records.
type walk struct {
	*pages
	flags uint64
	visit func(key, value []byte)
}

// page walks the tree under a page. Its keys must be at least low and, unless
// that is nil, below high: a search would look elsewhere for any other.
func (w walk) page(page, low, high []byte) {
	all := w.elements(page)
	for i, e := range all {
		next := high
		if i+1 < len(all) {
			next = all[i+1].key
		}
		need(bytes.Compare(e.key, low) >= 0 && (next == nil || bytes.Compare(e.key, next) < 0), "its keys are out of order")
		if e.value != nil {
			w.visit(e.key, e.value)
		} else {
			w.page(w.read(e.child), e.key, next)
		}
	}
}

// An element has a value in a leaf, and a child in a branch.
type element struct {
	key, value []byte
	child      uint64
}

// elements takes a page only as bbolt writes one: keys and values follow the
// elements, and each other, with no gap.
func (w walk) elements(page []byte) []element {
	const malformed = "a page is malformed"
	kind, count, end := u16(page[8:]), u16(page[10:]), uint64(len(page))
	data := pageHead + count*elementSize
	need(data <= end && (kind == leafPage || kind == branchPage && count > 0), malformed)
	all := make([]element, count)
	for i := range count {
		at := pageHead + i*elementSize
		e := page[at:]
		offset, keySize, valueSize := u32(e), u32(e[4:]), uint64(0)
		if kind == leafPage {
			offset, keySize, valueSize = u32(e[4:]), u32(e[8:]), u32(e[12:])
		}
		need(at+offset == data && keySize > 0 && keySize+valueSize <= end-data && (kind != leafPage || u32(e) == w.flags), malformed)
		if all[i].key = page[data:][:keySize]; kind == leafPage {
			all[i].value = page[data+keySize:][:valueSize]
		} else {
			all[i].child = u64(e[8:])
		}
		data += keySize + valueSize
	}
	return all
}
