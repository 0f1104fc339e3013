package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"stockade/interpose"
)

// crowded makes a ledger with inline tables, a table with a branch page, a record
// of several pages, and stale pages. Its last commit spent the last nonce.
func (f *fixture) crowded() (s *Server, spent []string, expires time.Time) {
	s, expires = f.enrol("a", "default", tool("x", "1")), f.now.Wall.Add(time.Hour)
	for i := range 60 {
		spent = append(spent, fmt.Sprint(i))
	}
	f.ok(errors.Join(
		s.Hold(list(tool("y", string(bytes.Repeat([]byte("y"), os.Getpagesize()))))),
		s.Expose(interpose.Exposure{Label: interpose.Untrusted, Until: expires}),
		s.Spend(expires, spent[:59]...), s.Spend(expires, spent[59]),
	))
	return s, spent, expires
}

// flips flips one bit of the ledger at a time, in a sample of its bytes.
func (f *fixture) flips(try func(at int)) {
	sound, err := os.ReadFile(f.path())
	f.ok(err)
	file, err := os.OpenFile(f.path(), os.O_WRONLY, 0)
	f.ok(err)
	defer file.Close()
	size := os.Getpagesize()
	for at, b := range sound {
		if inHead := at%size < 80; inHead && at%11 != 0 || !inHead && (b == 0 || at%127 != 0) {
			continue
		}
		_, err := file.WriteAt([]byte{b ^ 1<<(at%7)}, int64(at))
		f.ok(err)
		try(at)
		_, err = file.WriteAt([]byte{b}, int64(at))
		f.ok(err)
	}
}

func TestAFlippedBitIsDamageOrChangesNothing(t *testing.T) {
	f := newFixture(t)
	s, spent, _ := f.crowded()
	read := func() (string, error) {
		st, err := s.Standing()
		seen := fmt.Sprint(st)
		return seen, errors.Join(err, f.view(func(t *txn) {
			w, _ := held.get(t, "a", pinID(tool("y", "").Pin))
			seen += fmt.Sprint(w.Pin, string(w.Body), string(t.header.SealingKey), t.now)
			for _, nonce := range spent {
				seen += fmt.Sprint(nonces.get(t, "a", hashID(nonce)))
			}
		}))
	}
	want, err := read()
	f.ok(err)
	noticed := 0
	f.flips(func(at int) {
		if got, err := read(); errors.Is(err, ErrDamaged) {
			noticed++
			f.fails(f.Check(), ErrDamaged)
		} else if err != nil || got != want {
			t.Errorf("a flip at %d changed what the ledger says (%v)", at, err)
		}
	})
	if noticed < 50 {
		t.Errorf("only %d flips were noticed", noticed)
	}
}

func TestTheLastCommitIsNotUndone(t *testing.T) {
	for page := range 2 {
		t.Run(fmt.Sprint("meta page ", page), func(t *testing.T) {
			f := newFixture(t)
			s, spent, expires := f.crowded()
			f.damage(func(file []byte) { file[page*os.Getpagesize()+64]++ })
			f.fails(s.Spend(expires, spent[59]), ErrDamaged)
		})
	}
}

func (f *fixture) damage(change func(file []byte)) {
	file, err := os.ReadFile(f.path())
	f.ok(err)
	change(file)
	f.ok(os.WriteFile(f.path(), file, 0o600))
}

// A ledger without checksums has only the check of its pages to keep bbolt
// from taking all memory, or from following a loop.
func TestAbsurdSizesAreDamage(t *testing.T) {
	for name, change := range map[string]func(page []byte){
		"pages":    func(page []byte) { page[13] = 0x10 },
		"elements": func(page []byte) { page[11] = 0x7f },
		"position": func(page []byte) { page[16+7] = 0x3f },
		"key":      func(page []byte) { page[16+11] = 0x3f },
		"value":    func(page []byte) { page[16+15] = 0x3f },
		"loop": func(page []byte) {
			copy(page[8:], "\x01\x00\x01\x00\x00\x00\x00\x00\x10\x00\x00\x00\x01\x00\x00\x00"+string(page[:8])+"a")
		},
		"free pages": func(page []byte) { copy(page[10:], "\xff\xff\x00\x00\x00\x00\x00\x00\x00\x10\x00\x00\x00\x00") },
	} {
		t.Run(name, func(t *testing.T) { // alone, as it weighs the whole process
			f := &fixture{Ledger: At(t.TempDir()), t: t}
			f.ok(os.CopyFS(f.dir, os.DirFS("testdata/v1")))
			f.damage(func(file []byte) {
				for at := 2 * 4096; at < len(file); at += 4096 {
					if isFreeList := file[at+8] == 0x10; isFreeList == (name == "free pages") {
						change(file[at:])
					}
				}
			})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			f.fails(f.Server("a", "default", "/bin/a").Hold(list(tool("y", "1"))), ErrDamaged)
			f.fails(f.Check(), ErrDamaged)
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
				t.Errorf("it took %d bytes", after.TotalAlloc-before.TotalAlloc)
			}
		})
	}
}

// behindItsBack commits as a program that knows no checksums would.
func (f *fixture) behindItsBack(change func(*bolt.Tx) error) {
	db, err := bolt.Open(f.path(), 0o600, nil)
	f.ok(err)
	f.ok(errors.Join(db.Update(change), db.Close()))
}

func TestALostTableIsDamage(t *testing.T) {
	f := newFixture(t)
	s, spent, expires := f.crowded()
	f.behindItsBack(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(nonces.name)) })
	f.fails(s.Spend(expires, spent[0]), ErrDamaged)
	f.fails(f.Check(), ErrDamaged)
}

func TestAChangedHeaderIsDamage(t *testing.T) {
	for name, change := range map[string][2]string{
		"its clock":   {`"ledger":"2026`, `"ledger":"2024`},
		"its version": {`"version":1`, `"version":3`}, // which no repair would touch
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.enrol("a", "default")
			f.damage(func(file []byte) { copy(file, bytes.ReplaceAll(file, []byte(change[0]), []byte(change[1]))) })
			f.fails(f.Check(), ErrDamaged)
		})
	}
}

// The records are all there, so only the order of keys gives this away.
func TestABranchThatMisleadsASearchIsDamage(t *testing.T) {
	f := newFixture(t)
	f.crowded()
	f.damage(func(file []byte) {
		for page := range slices.Chunk(file, os.Getpagesize()) {
			if second := page[pageHead+elementSize:]; u16(page[8:]) == branchPage && bytes.HasPrefix(second[u32(second):], rowKey("a", "")) {
				second[u32(second)+2] = '~'
			}
		}
	})
	f.fails(f.Check(), ErrDamaged)
}

// During an upgrade, supervisors of a release without checksums still run.
func TestChecksumsReturnAfterAnOlderWriter(t *testing.T) {
	f := newFixture(t)
	s, spent, expires := f.crowded()
	unspend := func(tx *bolt.Tx, nonce string) error {
		return tx.Bucket([]byte(nonces.name)).Delete(rowKey("a", hashID(nonce)))
	}
	f.behindItsBack(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(headers.name))
		older, _, _ := bytes.Cut(b.Get(rowKey("", "")), []byte(`,"sums"`))
		return errors.Join(unspend(tx, spent[0]), b.Put(rowKey("", ""), append(bytes.Clone(older), '}')))
	})
	f.ok(f.Check())
	f.ok(s.Claim(claimed("x")))
	f.ok(f.Check())
	f.behindItsBack(func(tx *bolt.Tx) error { return unspend(tx, spent[1]) })
	f.fails(s.Spend(expires, spent[1]), ErrDamaged)
}

func TestGrowingAndShrinkingIsNoDamage(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default")
	for round := range 12 {
		var spent []string
		for i := range 400 * (round % 4) {
			spent = append(spent, fmt.Sprint(round, "/", i))
		}
		f.ok(s.Spend(f.now.Wall.Add(90*time.Second), spent...))
		f.ok(f.Check())
		f.wait(time.Minute)
	}
}

func TestLossIsNeverAFirstUse(t *testing.T) {
	for name, damage := range map[string]func(path string, sound, older []byte) error{
		"deleted":  func(path string, _, _ []byte) error { return os.Remove(path) },
		"emptied":  func(path string, _, _ []byte) error { return os.Truncate(path, 0) },
		"cut":      func(path string, _, _ []byte) error { return os.Truncate(path, int64(3*os.Getpagesize())) },
		"stub":     func(path string, _, _ []byte) error { return os.Truncate(path, 100) },
		"restored": func(path string, _, older []byte) error { return os.WriteFile(path, older, 0o600) },
		"overwritten": func(path string, sound, _ []byte) error {
			return os.WriteFile(path, bytes.Repeat([]byte("x"), len(sound)), 0o600)
		},
		"bad pages": func(path string, sound, _ []byte) error {
			metas := 2 * os.Getpagesize()
			return os.WriteFile(path, append(sound[:metas], bytes.Repeat([]byte{0xff}, len(sound)-metas)...), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.enrol("older", "default")
			older, _ := os.ReadFile(f.path())
			s := f.enrol("a", "default", tool("x", "1"))
			key, _ := s.SealingKey()
			sound, _ := os.ReadFile(f.path())
			f.ok(damage(f.path(), sound, older))

			_, err := s.Standing()
			f.fails(err, ErrDamaged)
			_, err = f.Arrive("a", "/bin/a")
			f.fails(err, ErrDamaged)
			f.fails(s.Enrol(list(tool("x", "2")), nil), ErrDamaged)
			f.fails(f.Check(), ErrDamaged)

			names, err := f.Repair()
			f.ok(err)
			f.ok(f.Check())
			if st := f.standing(s); !slices.Equal(names, []string{"a", "older"}) || !st.Enrolled || st.Stranger || len(st.Approved) > 0 {
				t.Errorf("after repairing %v: %+v", names, st)
			}
			if fresh, _ := s.SealingKey(); bytes.Equal(fresh, key) {
				t.Error("the sealing key outlived the nonces")
			}
		})
	}
}

func TestRepairLeavesASoundLedger(t *testing.T) {
	f := newFixture(t)
	s := f.enrol("a", "default", tool("x", "1"))
	if names, err := f.Repair(); err != nil || names != nil || len(f.standing(s).Approved) != 1 {
		t.Errorf("Repair = %v, %v", names, err)
	}
}

// Whatever damage the file has, no operation crashes, hangs or sees a first use.
func FuzzDamagedFile(f *testing.F) {
	for _, at := range []uint16{16, 4096 + 32, 8192 + 8, 12288 + 10, 16384 + 16, 20480 + 20, 24576 + 12} {
		f.Add(at, []byte{0xff, 0x7f})
	}
	f.Fuzz(func(t *testing.T, at uint16, rubbish []byte) {
		l := At(t.TempDir())
		file, _ := os.ReadFile("testdata/v1/ledger.db")
		copy(file[int(at)%len(file):], rubbish)
		if err := errors.Join(os.CopyFS(l.dir, os.DirFS("testdata/v1")), os.WriteFile(l.path(), file, 0o600)); err != nil {
			t.Fatal(err)
		}
		s := l.Server("a", "default", "/bin/a")
		if st, err := s.Standing(); err == nil && !st.Enrolled {
			t.Error("taken for a first use")
		}
		_ = s.Hold(list(tool("y", "1")))
		if _, err := l.Repair(); err != nil && !errors.Is(err, ErrNewer) {
			t.Errorf("Repair: %v", err)
		}
	})
}
