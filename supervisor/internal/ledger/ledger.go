// Package ledger is what all supervisors of one user remember together: pins,
// what waits for review, claims on tool names, spent nonces and tasks.
//
// bbolt locks its file for as long as it is open, so every operation opens it,
// runs one transaction and closes it, behind a lock with a deadline. An
// operation that changes nothing writes nothing. docs/storage.md has the format.
package ledger

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"stockade/supervisor/internal/filelock"
)

const (
	version  = 1
	keySize  = 32
	patience = 5 * time.Second
)

// These errors reach the host, so each names its way out.
var (
	ErrDamaged = errors.New("stockade's ledger is lost or damaged: ask the user to run `stockade doctor` in a terminal")
	ErrLocked  = errors.New("stockade's ledger stayed locked: try again, or ask the user to look for a stopped stockade process")
	ErrSwapped = errors.New("stockade's state folder was moved, removed or replaced while this server ran: ask the user to restart the server")
	ErrNewer   = errors.New("stockade's ledger was written by a newer version: ask the user to upgrade stockade and restart this server")
)

// A Ledger is the one in a state folder. It holds no lock between operations.
type Ledger struct {
	dir        string
	folder     *os.File // kept open, so that no other folder can get its inode
	lock       *filelock.Lock
	clock      func() reading
	generation *generation
	absent     bool // it is only to be read, and its folder is not there
}

// At returns the ledger in dir, which must exist.
func At(dir string) *Ledger {
	lockPath := filepath.Join(dir, "ledger.lock")
	folder, _ := os.Open(dir) // InPlace fails instead
	return &Ledger{dir, folder, filelock.New(lockPath, patience), readClocks, &generation{path: lockPath}, false}
}

// ToRead is [At] for a reader that must leave no trace. If dir does not exist, the ledger is empty.
func ToRead(dir string) *Ledger {
	l := At(dir)
	_, err := os.Stat(dir)
	l.lock, l.absent = l.lock.ToRead(), errors.Is(err, fs.ErrNotExist)
	return l
}

// InPlace fails once the state folder's path leads elsewhere than it first did.
// Following would not do: a sandbox's mounts stay with the old folder.
func (l *Ledger) InPlace() error {
	ours, _ := l.folder.Stat()
	if there, _ := os.Stat(l.dir); !os.SameFile(ours, there) && !l.absent {
		return ErrSwapped
	}
	return nil
}

func (l *Ledger) path() string { return filepath.Join(l.dir, "ledger.db") }

// header is the ledger's one record about itself.
type header struct {
	Version    int               `json:"version"`
	SealingKey []byte            `json:"sealing_key"`
	Clock      reading           `json:"clock"`
	Sums       map[string]uint32 `json:"sums"` // by table; nil in a ledger without checksums
}

var headers = table[header]{name: "ledger"}

func (l *Ledger) view(fn func(*txn)) error {
	return l.holding(l.lock.Shared, func(*os.File) error {
		if unused, err := l.unused(); err != nil || unused {
			t := &txn{err: err}
			fn(t)
			return t.err
		}
		return l.transact(nil, fn)
	})
}

func (l *Ledger) update(fn func(*txn)) error {
	return l.holding(l.lock.Exclusive, func(lock *os.File) error {
		unused, err := l.unused()
		if unused {
			err = l.create(func(*txn) {})
		}
		if err != nil {
			return err
		}
		return l.transact(lock, fn)
	})
}

func (l *Ledger) holding(lock func(func(*os.File) error) error, fn func(*os.File) error) error {
	if err := l.InPlace(); err != nil {
		return err
	}
	err := lock(fn)
	if errors.Is(err, filelock.ErrBusy) {
		return ErrLocked
	}
	return cmp.Or(l.InPlace(), err) // again, or a commit could go to the old folder unnoticed
}

func damaged(cause any) error { return fmt.Errorf("%w (%v)", ErrDamaged, cause) }

// unused reports whether there is no ledger because none was ever needed.
func (l *Ledger) unused() (bool, error) {
	info, err := os.Stat(l.path())
	if err == nil && info.Size() == 0 {
		return false, damaged("the file is empty") // bbolt would start afresh
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	names, err := l.marked()
	if len(names) > 0 {
		return false, damaged("the file is missing")
	}
	return err == nil, err
}

// create puts a whole new ledger in place, or none.
func (l *Ledger) create(fill func(*txn)) error {
	draft := l.path() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, nil)
	if err != nil {
		return fmt.Errorf("making stockade's ledger: %w", err)
	}
	err = db.Update(func(tx *bolt.Tx) error {
		t := &txn{bolt: tx, pages: new(pages), sums: map[string]uint32{}, header: header{Version: version, SealingKey: make([]byte, keySize)}}
		rand.Read(t.header.SealingKey)
		t.tick(l.clock())
		fill(t)
		return t.writeHeader()
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("making stockade's ledger: %w", err)
	}
	if err := os.Rename(draft, l.path()); err != nil {
		return err
	}
	return syncDir(l.dir)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
