package supervisor

import "context"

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
