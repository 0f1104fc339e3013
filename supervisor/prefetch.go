package supervisor

import (
	"context"

	"stockade/profiles"
)

// Fetch does what a start would do before it runs the server: it finds the
// program, and downloads it if need be. The time of a start that follows is
// then the server's own.
func (s *Store) Fetch(ctx context.Context, opts Options) error {
	l := s.newLaunch(opts, false)
	defer l.close()
	err := l.prepare(ctx)
	if err != nil {
		l.failed(err)
	}
	return err
}

// SuitsLazy reports whether a lazy start is worth proposing: the server is a
// package that gets locked, and no setting, profile or floor says how it starts.
// It fetches and records nothing.
func (s *Store) SuitsLazy(opts Options) bool {
	l := s.newLaunch(opts, false)
	if l.identify(false) != nil || l.resolve() != nil || l.target == nil || !l.target.Fetchable() {
		return false
	}
	line, settings := l.target.Line, l.spec.Settings
	return len(line.Specs) > 0 && line.Source == "" && settings.Backend != profiles.BackendNone &&
		len(settings.Publish) == 0 && settings.Values("start")[0].Source == "default"
}
