package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// A table is a bucket of JSON records, each under a server's name and an id.
type table[T any] struct {
	name     string
	standing bool  // running supervisors must hear of a change
	share    int   // the bytes that one server may store, if bounded
	full     error // why it may store no more
}

// usage counts each server's bytes in each bounded table.
var usage = table[int]{name: "usage"}

func rowKey(server, id string) []byte { return []byte(server + "\x00" + id) }

// hashID makes an id of fixed size out of text that a server chose.
func hashID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func (tb table[T]) bucket(t *txn) *bolt.Bucket {
	if t.bolt == nil || !t.sound(tb.name) {
		return nil
	}
	return t.bolt.Bucket([]byte(tb.name))
}

func (tb table[T]) decode(t *txn, raw []byte) (v T) {
	if err := json.Unmarshal(raw, &v); err != nil {
		t.fail(damaged(fmt.Sprintf("a record of %s is unreadable", tb.name)))
	}
	return v
}

func (tb table[T]) get(t *txn, server, id string) (v T, found bool) {
	if b := tb.bucket(t); b != nil {
		if raw := b.Get(rowKey(server, id)); raw != nil {
			return tb.decode(t, raw), true
		}
	}
	return v, false
}

func (tb table[T]) put(t *txn, server, id string, v T) {
	var raw bytes.Buffer
	enc := json.NewEncoder(&raw)
	enc.SetEscapeHTML(false) // a body must stay the bytes that were hashed
	t.fail(enc.Encode(v))
	tb.write(t, server, id, bytes.TrimSpace(raw.Bytes()))
}

func (tb table[T]) delete(t *txn, server, id string) { tb.write(t, server, id, nil) }

func (tb table[T]) write(t *txn, server, id string, raw []byte) {
	if !t.sound(tb.name) {
		return
	}
	b, err := t.bolt.CreateBucketIfNotExists([]byte(tb.name))
	if err != nil {
		t.fail(err)
		return
	}
	key := rowKey(server, id)
	old := b.Get(key)
	if bytes.Equal(old, raw) {
		return
	}
	t.dirty, t.moved = true, t.moved || tb.standing
	t.sums[tb.name] += checksum(key, raw) - checksum(key, old)
	if tb.share > 0 {
		tb.charge(t, server, weight(key, raw)-weight(key, old))
	}
	if raw == nil {
		t.fail(b.Delete(key))
	} else {
		t.fail(b.Put(key, raw))
	}
}

func weight(key, raw []byte) int {
	if raw == nil {
		return 0
	}
	return len(key) + len(raw)
}

func (tb table[T]) charge(t *txn, server string, size int) {
	used, _ := usage.get(t, server, tb.name)
	switch used += size; {
	case size > 0 && used > tb.share:
		t.fail(tb.full)
	case used > 0:
		usage.put(t, server, tb.name, used)
	default:
		usage.delete(t, server, tb.name)
	}
}

// A place is where a record lies in its table.
type place struct{ server, id string }

// all yields every record in key order. The loop's body may write.
func (tb table[T]) all(t *txn) iter.Seq2[place, T] { return tb.from(t, nil) }

// of yields one server's records.
func (tb table[T]) of(t *txn, server string) iter.Seq2[place, T] {
	return tb.from(t, rowKey(server, ""))
}

func (tb table[T]) from(t *txn, prefix []byte) iter.Seq2[place, T] {
	return func(yield func(place, T) bool) {
		tb.rows(t, prefix)(func(at place, raw []byte) bool { return yield(at, tb.decode(t, raw)) })
	}
}

// rows leaves the records undecoded.
func (tb table[T]) rows(t *txn, prefix []byte) iter.Seq2[place, []byte] {
	return func(yield func(place, []byte) bool) {
		b := tb.bucket(t)
		// A write invalidates cursors, so each step seeks anew.
		for next := prefix; b != nil && t.err == nil; {
			key, raw := b.Cursor().Seek(next)
			if key == nil || !bytes.HasPrefix(key, prefix) {
				return
			}
			next = append(bytes.Clone(key), 0)
			server, id, _ := strings.Cut(string(key), "\x00")
			if !yield(place{server, id}, raw) {
				return
			}
		}
	}
}

func (tb table[T]) clear(t *txn, server string) {
	for at := range tb.rows(t, rowKey(server, "")) {
		tb.delete(t, server, at.id)
	}
}

func (tb table[T]) count(t *txn, server string) (n int) {
	for range tb.rows(t, rowKey(server, "")) {
		n++
	}
	return n
}
