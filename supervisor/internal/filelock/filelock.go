// Package filelock takes turns with other processes through flock(2), and
// gives up at a deadline: a stopped holder must not hang everybody else.
package filelock

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrBusy means that the deadline passed.
var ErrBusy = errors.New("another process holds the lock")

// maxWaits bounds, in timeouts, a wait behind holders that do take turns.
const maxWaits = 12

// A Lock is one lock file, made at first use.
type Lock struct {
	path    string
	timeout time.Duration
	toRead  bool
	// slot is held by the one waiter that is in the kernel, which stays there
	// even if it has given up. Then stuck is set.
	slot  chan struct{}
	stuck atomic.Bool
}

// New returns the lock at path. A waiter gives up once the lock has not changed
// hands for timeout, and until it does, later ones give up almost at once.
func New(path string, timeout time.Duration) *Lock {
	return &Lock{path: path, timeout: timeout, slot: make(chan struct{}, 1)}
}

// ToRead returns a lock that can only be shared, and does not make its file.
func (l *Lock) ToRead() *Lock {
	reader := New(l.path, l.timeout)
	reader.toRead = true
	return reader
}

// Shared runs fn while nobody holds the lock exclusively.
func (l *Lock) Shared(fn func(*os.File) error) error { return l.hold(unix.LOCK_SH, fn) }

// Exclusive runs fn as the only holder. fn may keep data in the lock's file.
func (l *Lock) Exclusive(fn func(*os.File) error) error { return l.hold(unix.LOCK_EX, fn) }

func (l *Lock) hold(how int, fn func(*os.File) error) error {
	mode := os.O_RDWR | os.O_CREATE
	if l.toRead && how == unix.LOCK_EX {
		return errors.New("it was opened only to be read")
	} else if l.toRead {
		mode = os.O_RDONLY
	}
	f, err := os.OpenFile(l.path, mode, 0o600)
	if l.toRead && errors.Is(err, os.ErrNotExist) { // nobody has ever held it
		return fn(nil)
	} else if err != nil {
		return err
	}
	if flock(f, how|unix.LOCK_NB) != nil {
		if err := l.wait(f, how); err != nil {
			return err
		}
		_ = unix.Futimes(int(f.Fd()), nil) // shows other waiters that the queue moves
	}
	defer Release(f)
	return fn(f)
}

// wait locks f, or sees to it that f is released.
func (l *Lock) wait(f *os.File, how int) error {
	check, seen := time.NewTicker(l.timeout), l.modified()
	defer check.Stop()
	late := l.stuck.Load()
	if late {
		check.Reset(l.timeout / 500) // in case the waiter that gave up is just letting go
	}
	slot, locked, gaveUp := l.slot, make(chan error), make(chan struct{})
	for waits := 1; ; {
		select {
		case slot <- struct{}{}:
			if slot = nil; late {
				check.Reset(l.timeout)
			}
			go func() {
				select {
				case locked <- flock(f, how): // blocking, because polling is not fair
				case <-gaveUp:
					Release(f)
					l.stuck.Store(false)
				}
				<-l.slot
			}()
		case err := <-locked:
			if err != nil {
				Release(f)
			}
			return err
		case <-check.C:
			if now := l.modified(); !now.Equal(seen) && waits < maxWaits {
				seen, waits = now, waits+1
				check.Reset(l.timeout)
				continue
			}
			if slot == nil {
				l.stuck.Store(true)
				close(gaveUp)
			} else {
				Release(f)
			}
			return ErrBusy
		}
	}
}

func (l *Lock) modified() (at time.Time) {
	if info, err := os.Stat(l.path); err == nil {
		at = info.ModTime()
	}
	return at
}

// Keep locks f, which nobody else has opened, until [Release] or the end of
// the process. That lets others see through [Kept] that the process lives.
func Keep(f *os.File) error { return flock(f, unix.LOCK_EX|unix.LOCK_NB) }

// Kept reports whether a live process keeps the file that f was opened on.
func Kept(f *os.File) bool { return errors.Is(flock(f, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) }

// Release unlocks and closes f. Closing alone would leave the lock to a child
// between fork and exec, or to a mapping of the file.
func Release(f *os.File) {
	_ = flock(f, unix.LOCK_UN) // fails only if f is closed already
	_ = f.Close()
}

func flock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
