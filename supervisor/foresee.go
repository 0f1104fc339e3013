package supervisor

import (
	"os"
	"slices"

	"stockade/profiles"
)

// Effective returns the settings that a start with these options would get. It
// starts and stores nothing. Of a program that cannot be found, it leaves out the profile.
func (s *Store) Effective(opts Options) (profiles.Settings, error) {
	l := s.newLaunch(opts, false)
	_ = l.identify(false)
	err := l.resolve()
	return l.spec.Settings, err
}

// Awaits reports whether a name has only been prepared for a command: it has
// settings and was never started, or a person has inspected that very command under it.
func (s *Store) Awaits(name string, command []string) bool {
	if last, found := s.launches.Last(name); found {
		return !last.Hosted && slices.Equal(last.Command, profiles.Mask(command))
	}
	enrolled, err := s.ledger.Names()
	_, absent := os.Stat(s.account.ServerFile(name))
	return err == nil && absent == nil && !slices.Contains(enrolled, name)
}
