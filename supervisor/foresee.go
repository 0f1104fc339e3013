package supervisor

import (
	"cmp"
	"os"
	"slices"

	"stockade/profiles"
)

// Effective returns the settings that a start with these options would get. It
// starts and stores nothing. Of a program that cannot be found, it leaves out the profile.
func (s *Store) Effective(opts Options) (profiles.Settings, error) {
	l := s.newLaunch(opts, false)
	if len(opts.Command) == 0 || l.findProgram() != nil {
		layers, err := s.layers(l.name, opts.Flags)
		settings, invalid := layers.merge()
		return settings, cmp.Or(err, invalid)
	}
	l.name = cmp.Or(l.name, l.program.Name)
	l.glance()
	err := l.configure()
	return l.settings, err
}

// Awaits reports whether a name has only been prepared for a command: it has
// settings and was never started, or a person has inspected that very command under it.
func (s *Store) Awaits(name string, command []string) bool {
	if last, found := s.launches.Last(name); found {
		return !last.Hosted && slices.Equal(last.Command, profiles.Mask(command))
	}
	enrolled, err := s.ledger.Names()
	_, absent := os.Stat(s.serverFile(name))
	return err == nil && absent == nil && !slices.Contains(enrolled, name)
}
