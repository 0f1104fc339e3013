package supervisor

import (
	"errors"
	"fmt"
	"os"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/audit"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
)

// Release lets a server's claims on tool names lapse now, and keeps its pins.
func (s *Store) Release(name string) error { return s.ledger.Release(name) }

// Forget drops a server's pins, names, login and all that waits, so that its next
// start is a first use. With data it deletes its private HOME too. It returns
// what it has left in place, which the next program under the name will get.
func (s *Store) Forget(name string, data bool) (kept []string, err error) {
	if _, err := floor.Load(); err != nil {
		return nil, err
	}
	homes := s.allHomes(name)
	if err := s.mustKnow(name); err != nil {
		// An earlier Forget may have left nothing but the HOME.
		if len(homes) == 0 || !data {
			return nil, err
		}
	}
	if live := s.launches.Running(name); data && len(live) > 0 {
		return nil, fmt.Errorf("%s is running as process %d: stop it in its host before deleting its HOME", name, live[0].PID)
	}
	if err := s.loginOf(name).Forget(); err != nil {
		return nil, fmt.Errorf("deleting its login: %w", err)
	}
	forgotten := audit.Record{Event: audit.Forgotten}
	if data {
		for _, home := range append(homes, s.outputsDir(name)) {
			if err := trees.Remove(home); err != nil {
				return nil, err
			}
		}
		forgotten.Message = "with its HOME"
	}
	if err := s.ledger.Forget(name); err != nil {
		return nil, err
	}
	for _, path := range append(homes, s.account.ServerFile(name)) {
		if files.Exists(path) {
			kept = append(kept, path)
		}
	}
	return kept, errors.Join(os.RemoveAll(s.snapshotDir(name)), s.launches.Forget(name), s.packages().Forget(name), s.record(name, forgotten))
}

// allHomes returns the private HOMEs that a server has, for every principal.
func (s *Store) allHomes(name string) (homes []string) {
	if !profiles.ValidName(name) {
		return nil
	}
	stores := []*Store{s}
	principals, _ := os.ReadDir(s.principalsDir()) // absent unless something was served
	for _, principal := range principals {
		stores = append(stores, s.as(principal.Name()))
	}
	for _, store := range stores {
		if files.Exists(store.account.PrivateHome(name)) {
			homes = append(homes, store.account.PrivateHome(name))
		}
	}
	return homes
}
