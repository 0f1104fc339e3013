package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"stockade/supervisor/internal/outputs"
)

func (s *Store) outputsDir(name string) string {
	return filepath.Join(s.account.State, "outputs", name)
}

// copyNamed copies out the files that a result names and that only the server has, and says where they are.
func (s *process) copyNamed(texts []string) (notes []string) {
	const enough = 3
	l := s.launch
	for _, file := range s.Sandbox.OpenNamed(texts, enough) {
		note := "stockade: A file that this result names"
		if name := outputs.Name(file); name != "" {
			note += ", " + strconv.Quote(name) + ","
		}
		note += fmt.Sprintf(" is in the private space of server %q, so the user has nothing at that path.", l.name)
		if !l.store.isServed() { // or else the caller could not open a copy either
			note += l.wordCopy(outputs.Keep(l.store.outputsDir(l.name), file))
		}
		_ = file.Close() // it was only read
		notes = append(notes, note)
	}
	return notes
}

func (l *launch) wordCopy(path string, err error) string {
	const cure = " Have the server save it in a folder that it may write to."
	switch {
	case err == nil:
		return fmt.Sprintf(" The user can open a copy at %q.", path)
	case errors.Is(err, outputs.ErrTooLarge):
		return fmt.Sprintf(" It was not copied out, as %v.%s", err, cure)
	}
	l.store.stderr.Say(fmt.Sprintf("a file that a result names was not copied out: %q", err))
	return " It could not be copied out." + cure
}
