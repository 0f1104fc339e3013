package ledger

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// Check reads every record, and compares the servers with their markers.
func (l *Ledger) Check() error { return l.holding(l.lock.Exclusive, l.checkFile) }

func (l *Ledger) checkFile(lock *os.File) error {
	if unused, err := l.unused(); err != nil || unused {
		return err
	}
	return l.transact(lock, l.check)
}

// check does without bbolt's own Check, which would panic in a goroutine of
// its own, where we cannot recover.
func (l *Ledger) check(t *txn) {
	t.checkTables()
	for _, tb := range slices.Concat(ofServer, lasting) {
		tb.readAll(t)
	}
	names, err := l.marked()
	t.fail(err)
	for _, name := range names {
		l.record(t, name)
	}
}

func (tb table[T]) readAll(t *txn) {
	for range tb.all(t) { // decoding is the only check where there are no checksums
	}
}

// Repair replaces a damaged ledger, and leaves a sound one alone. Each server
// that was enrolled stays so, with no pins: all that it offers waits for a
// review. Repair returns their names, and keeps the old file beside the new.
func (l *Ledger) Repair() (names []string, err error) {
	err = l.holding(l.lock.Exclusive, func(lock *os.File) error {
		err := l.checkFile(lock)
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		if names, err = l.marked(); err != nil {
			return err
		}
		if err := os.Rename(l.path(), l.path()+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := moveGeneration(lock); err != nil {
			return err
		}
		return l.create(func(t *txn) {
			for _, name := range names {
				m, _ := l.marker(name)
				records.put(t, name, "", record{Program: m.Program, Enrolled: t.header.Clock.Wall})
			}
		})
	})
	return names, err
}
