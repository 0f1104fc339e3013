package ledger

import (
	"encoding/json"
	"hash/crc32"
)

// Each table has a checksum in the header: the sum of its records' CRCs, so a
// write can keep it up without reading the rest. A checksum in each record would
// not do, as the damage that matters most makes a record vanish. The header's
// own is the sequence number of its bucket.
//
// A release that knows no checksums drops them when it writes the header, which
// every commit does. The next commit of ours takes them anew.

func checksum(key, value []byte) uint32 {
	if value == nil {
		return 0
	}
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

// sound reports whether bbolt may open a table. It reads the table once in each
// transaction, so one that is not used costs nothing.
func (t *txn) sound(name string) bool {
	if _, checked := t.sums[name]; !checked && t.err == nil {
		var sum uint32
		t.pages.records(name, func(key, value []byte) { sum += checksum(key, value) })
		if t.sums[name] = sum; t.header.Sums != nil && sum != t.header.Sums[name] {
			t.fail(damaged("the table " + name + " fails its checksum"))
		}
	}
	return t.err == nil
}

// checkTables checks the tables that are there, and those that should be.
func (t *txn) checkTables() {
	for name := range t.pages.buckets {
		t.sound(name)
	}
	for name := range t.header.Sums {
		t.sound(name)
	}
}

func (t *txn) readHeader() {
	h, found := headers.get(t, "", "")
	switch {
	case found && h.Sums != nil && uint64(t.sums[headers.name]) != t.bolt.Bucket([]byte(headers.name)).Sequence():
		t.fail(damaged("its header fails its checksum"))
	case h.Version > version:
		t.fail(ErrNewer)
	case h.Version < 1 || len(h.SealingKey) != keySize:
		t.fail(damaged("it has no header"))
	}
	t.header = h
}

func (t *txn) writeHeader() error {
	if t.header.Sums == nil {
		t.checkTables()
		t.header.Sums = map[string]uint32{}
	}
	if t.err != nil {
		return t.err
	}
	for name, sum := range t.sums {
		if name != headers.name {
			t.header.Sums[name] = sum
		}
	}
	raw, err := json.Marshal(t.header)
	if err != nil {
		return err
	}
	b, err := t.bolt.CreateBucketIfNotExists([]byte(headers.name))
	if err != nil {
		return err
	}
	key := rowKey("", "")
	if err := b.Put(key, raw); err != nil {
		return err
	}
	return b.SetSequence(uint64(checksum(key, raw)))
}
