package trees

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// Move locks a server to a tree, and keeps the one that it leaves as the
// previous. A kill after any step leaves both a lock and a way back.
func (s Store) Move(server string, from Record, to *Tree) error {
	now, err := s.Locked(server, to.Key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if now.Edition() != from.Edition() {
		return fmt.Errorf("%s was moved or forgotten meanwhile, so nothing was switched: run the command again", server)
	}
	if now.ID != "" {
		if err := write(s.lockFile(server, now.ID), now); err != nil {
			return err
		}
	}
	if err := s.Lock(server, to); err != nil {
		return err
	}
	for _, l := range s.previous(server, to.Key) {
		if l.ID != now.ID {
			_ = os.Remove(l.file) // else its tree stays until the next move
		}
	}
	return nil
}

// Previous returns the record of the tree that a server had before the one that
// it is locked to, or [fs.ErrNotExist].
func (s Store) Previous(server string, locked Record) (Record, error) {
	all := slices.DeleteFunc(s.previous(server, locked.Key), func(l Lock) bool { return l.Edition() == locked.Edition() })
	if len(all) == 0 {
		return Record{}, fs.ErrNotExist
	}
	last := slices.MaxFunc(all, func(a, b Lock) int { return a.used.Compare(b.used) })
	return last.Record, last.Err
}

// previous has more than one element only after a killed move.
func (s Store) previous(server, key string) []Lock {
	return slices.DeleteFunc(s.ties(server), func(l Lock) bool { return !l.previous || l.key != key })
}

// Editions lists those of all trees that are there.
func (s Store) Editions() (all []string) {
	for _, r := range s.records() {
		all = append(all, r.Edition())
	}
	return all
}

// records returns those of all finished trees.
func (s Store) records() (all []Record) {
	entries, _ := os.ReadDir(s.Dir()) // absent until the first fetch
	for _, e := range entries {
		if r, err := read(s.recordFile(e.Name())); err == nil {
			all = append(all, r)
		}
	}
	return all
}
