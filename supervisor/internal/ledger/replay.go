package ledger

import (
	"errors"
	"fmt"
	"time"

	"stockade/interpose"
)

// A full share refuses. Evicting a live nonce would let its state through again.
var (
	nonces = table[time.Time]{name: "nonces", share: 2 << 20, full: interpose.ErrFull}
	tasks  = table[interpose.Task]{name: "tasks", share: 16 << 20, full: interpose.ErrFull}
	// expiries orders both by time, so that pruning reads only what it removes.
	expiries = table[expiry]{name: "expiries"}
)

type expiry struct {
	At     time.Time `json:"at"`
	Table  string    `json:"table"`
	Server string    `json:"server"`
	ID     string    `json:"id"`
}

func (e expiry) key() string {
	return fmt.Sprintf("%016x/%s/%s/%s", max(0, e.At.Unix()), e.Table, e.Server, e.ID)
}

// prune removes what has expired, of every server, a bounded batch at a time
// because others wait for the lock. The clock is committed with it, so what
// was pruned stays expired.
func prune(t *txn) {
	budget := 1000
	for at, e := range expiries.all(t) {
		if budget--; budget < 0 || t.now.Before(e.At) {
			return
		}
		expiries.delete(t, "", at.id)
		if e.Table == nonces.name {
			nonces.delete(t, e.Server, e.ID)
		} else if task, _ := tasks.get(t, e.Server, e.ID); !t.now.Before(task.Expires) {
			tasks.delete(t, e.Server, e.ID)
		}
	}
}

// withRoom prunes and runs fn. A refusal by fn does not undo the pruning, or a
// share that is full could stay so behind other servers' expired entries.
func (l *Ledger) withRoom(fn func(*txn)) error {
	refusal := l.update(func(t *txn) {
		prune(t)
		fn(t)
	})
	if errors.Is(refusal, interpose.ErrFull) || errors.Is(refusal, interpose.ErrExpired) {
		if err := l.update(func(t *txn) { prune(t); t.dirty = true }); err != nil {
			return err
		}
	}
	return refusal
}

// SealingKey implements [interpose.Ledger].
func (s *Server) SealingKey() (key []byte, err error) {
	err = s.ledger.update(func(t *txn) { key = t.header.SealingKey })
	return key, err
}

// Now implements [interpose.Ledger].
func (s *Server) Now() (now time.Time, err error) {
	err = s.ledger.update(func(t *txn) { now, t.dirty = t.now, true })
	return now, err
}

// Spend implements [interpose.Ledger].
func (s *Server) Spend(expires time.Time, spent ...string) error {
	return s.ledger.withRoom(func(t *txn) {
		if !t.now.Before(expires) {
			t.fail(interpose.ErrExpired)
		}
		for _, nonce := range spent {
			e := expiry{expires, nonces.name, s.name, hashID(nonce)}
			if _, found := nonces.get(t, s.name, e.ID); found {
				t.fail(interpose.ErrSpent)
			}
			nonces.put(t, s.name, e.ID, expires)
			expiries.put(t, "", e.key(), e)
		}
	})
}

// taskID keeps the tasks of two programs under one name apart.
func (s *Server) taskID(id string) string { return hashID(s.program) + hashID(id) }

// PutTask implements [interpose.Ledger].
func (s *Server) PutTask(id string, task interpose.Task) error {
	return s.ledger.withRoom(func(t *txn) {
		e := expiry{task.Expires, tasks.name, s.name, s.taskID(id)}
		if old, found := tasks.get(t, s.name, e.ID); found && !old.Expires.Equal(task.Expires) {
			expiries.delete(t, "", expiry{old.Expires, e.Table, e.Server, e.ID}.key())
		}
		tasks.put(t, s.name, e.ID, task)
		expiries.put(t, "", e.key(), e)
	})
}

// Task implements [interpose.Ledger].
func (s *Server) Task(id string) (task interpose.Task, found bool, err error) {
	err = s.ledger.view(func(t *txn) {
		stored, ok := tasks.get(t, s.name, s.taskID(id))
		if !ok && s.isEnrolled(t) { // an older release's key names no program
			stored, ok = tasks.get(t, s.name, hashID(id))
		}
		if ok && t.now.Before(stored.Expires) {
			task, found = stored, true
		}
	})
	return task, found && err == nil, err
}
