package wrapping

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"stockade/internal/files"
)

// Packaged is where the .deb and the .rpm put stockade.
const Packaged = "/usr/bin/stockade"

// outdated reports whether a wrapped entry starts a copy in HOME, while we are the
// package's. No upgrade reaches that copy, and no AppArmor profile covers it.
func (m Machine) outdated(s *Server) bool {
	program := s.Entry.File.Expand(s.Entry.Argv[0], s.Project)
	return m.Self == Packaged && filepath.IsAbs(program) && files.Within(filepath.Clean(program), m.Home)
}

// OnlyNew keeps a plan away from the entries that were unwrapped, so that a wrap that nobody typed does not undo that.
func (s *Survey) OnlyNew() {
	for _, server := range s.Servers {
		if _, err := os.Stat(s.machine.undone(server)); err == nil && server.Status == Unwrapped {
			server.notToEdit, server.Fix = true, "It was unwrapped, so only a wrap without --new wraps it again."
		}
	}
}

// undone is the path of an empty file, which is there from an entry's unwrap to its next wrap.
func (m Machine) undone(s *Server) string {
	return filepath.Join(m.recordDir(), fmt.Sprintf("%.8x.unwrapped", sha256.Sum256(fmt.Appendf(nil, "%q", s.id))))
}

// noteUndone precedes the edit of these entries' file, which is what sets off such a wrap.
func (m Machine) noteUndone(servers []*Server) error {
	for _, s := range servers {
		var err error
		if s.Wrapped() && !m.wraps(s.change.Argv) {
			err = errors.Join(os.MkdirAll(m.recordDir(), 0o700), os.WriteFile(m.undone(s), nil, 0o600))
		} else if err = os.Remove(m.undone(s)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
