package ledger

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"stockade/supervisor/internal/filelock"
)

// A txn is one transaction. Its first error sticks and undoes all of it, so
// that the code in between can read as if nothing failed.
type txn struct {
	bolt    *bolt.Tx // nil when reading a ledger that was never written
	pages   *pages
	sums    map[string]uint32 // of the tables that were checked, with our changes
	header  header
	now     time.Time
	err     error
	dirty   bool     // something must be committed
	moved   bool     // some server's standing changed
	marking []marker // markers to write after the commit
}

func (t *txn) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// transact runs fn on the file, and may write if given the exclusive lock.
func (l *Ledger) transact(lock *os.File, fn func(*txn)) (err error) {
	mode := os.O_RDWR
	if lock == nil {
		mode = os.O_RDONLY
	}
	file, err := os.OpenFile(l.path(), mode, 0)
	if err != nil {
		return fmt.Errorf("opening stockade's ledger: %w", err)
	}
	defer filelock.Release(file) // if bbolt did not get as far
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("reading stockade's ledger: %w", err)
	}
	defer func() { _ = syscall.Munmap(mapped) }()
	// Damage panics, in [need] or in bbolt, and so does a file that shrinks while it is mapped.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	t := &txn{pages: readPages(mapped), sums: map[string]uint32{}}
	db, err := open(file, lock == nil)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // a commit has synced already
	if t.bolt, err = db.Begin(lock != nil); err != nil {
		return err
	}
	defer func() { _ = t.bolt.Rollback() }() // fails only after a commit

	if t.readHeader(); t.err == nil {
		t.tick(l.clock())
		fn(t)
	}
	if t.err != nil || lock == nil {
		return t.err
	}
	return l.commit(t, lock)
}

func open(file *os.File, readOnly bool) (*bolt.DB, error) {
	db, err := bolt.Open(file.Name(), 0, &bolt.Options{
		ReadOnly: readOnly,
		Timeout:  patience,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if _, system := errors.AsType[syscall.Errno](err); system {
		return nil, fmt.Errorf("opening stockade's ledger: %w", err)
	} else if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, damaged(err)
	}
	return db, nil
}

func (t *txn) tick(now reading) {
	t.header.Clock = t.header.Clock.advance(now)
	t.now = t.header.Clock.Ledger
}

func (l *Ledger) commit(t *txn, lock *os.File) error {
	// The generation moves first. Whoever sees that waits for our lock, so
	// even a kill right after the commit hides the change from nobody.
	if t.moved {
		t.fail(moveGeneration(lock))
	}
	if t.dirty {
		if t.fail(t.writeHeader()); t.err == nil {
			t.fail(t.bolt.Commit())
		}
	}
	for _, m := range t.marking {
		if t.err == nil {
			t.fail(l.mark(m))
		}
	}
	if t.err != nil {
		return fmt.Errorf("writing stockade's ledger: %w", t.err)
	}
	return nil
}
