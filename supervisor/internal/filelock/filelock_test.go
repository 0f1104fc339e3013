package filelock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func nothing(*os.File) error { return nil }

func TestAStoppedHolderCostsOneWait(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "lock")
	l := New(path, 10*time.Millisecond)
	_ = New(path, time.Minute).Shared(func(*os.File) error {
		defer time.AfterFunc(time.Minute, func() { panic("each of them waits") }).Stop()
		for range 20 {
			if err := l.Exclusive(nothing); !errors.Is(err, ErrBusy) {
				t.Fatalf("got %v", err)
			}
			l.timeout = 10 * time.Second
		}
		if err := l.Shared(nothing); err != nil {
			t.Errorf("beside another reader: %v", err)
		}
		return nil
	})
	for deadline := time.Now().Add(time.Minute); l.stuck.Load() || l.Exclusive(nothing) != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not recover")
		}
	}
}

func TestAQueueThatMovesIsWaitedFor(t *testing.T) {
	t.Parallel()
	const patience, waiters = time.Second, 30
	path, results := filepath.Join(t.TempDir(), "lock"), make(chan error)
	for range waiters {
		go func() {
			results <- New(path, patience).Exclusive(func(*os.File) error {
				time.Sleep(2 * patience / waiters)
				return nil
			})
		}()
	}
	for range waiters {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
}
