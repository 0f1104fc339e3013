package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/profiles"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/fspath"
)

var errNoEntry = errors.New("this command has no tree digest: start the server as a package, an executable, or an interpreter and a script, with no shell, env, -m or loader in between")

// glance notes what the command line says of the program, before any fetch.
func (l *launch) glance() {
	l.facts = floor.Program{Unread: true}
	switch line := l.line; {
	case line == nil || line.Local != "":
		l.locate()
	case line.Container:
		l.facts.Package, l.facts.Mentions = line.Identity, []floor.Mention{{Package: line.Identity}}
	default:
		if len(line.Specs) == 1 {
			l.facts.Package = line.Package
		}
		for _, spec := range line.Specs {
			l.facts.Mentions = append(l.facts.Mentions, floor.Mention{Package: l.packageKey(spec.Name)})
		}
	}
}

func (l *launch) packageKey(name string) string {
	if l.line.Tool.Python() {
		return profiles.PackageKey("pypi:" + name)
	}
	return "npm:" + name
}

// locate notes where a program lies that is not in a fetched tree.
func (l *launch) locate() {
	p := l.program
	if l.facts.Place = p.Entry; p.Entry == "" && strings.HasPrefix(p.Identity, "file:") {
		l.facts.Place = p.Identity[len("file:"):]
	}
	if p.Entry != "" && admin.Check(p.Entry) == nil {
		l.facts.Path = p.Entry
	}
	if name, version := p.Claim(); name != "" {
		l.facts.Mentions = append(l.facts.Mentions, floor.Mention{Package: "npm:" + name, Version: version})
	}
}

// examine completes the facts from the program's files, and finds what is signed.
func (l *launch) examine() error {
	if l.tree != nil {
		l.examineTree()
	} else if l.facts.Package != l.program.Identity { // nothing was fetched to show whose executable it is
		l.facts.Package = ""
	}
	l.facts.Unread = false
	if err := l.loadTrust(); err != nil {
		return err
	}
	if l.layers.floor.NeedsDigest(l.facts) {
		return l.measure()
	}
	return nil
}

func (l *launch) examineTree() {
	if l.facts.Package == l.pkg.Name && l.inTree() {
		l.facts.Version = l.pkg.Version
	} else {
		l.facts.Package = ""
	}
	for _, pkg := range l.tree.Packages {
		name := l.packageKey(pkg.Name)
		l.facts.Mentions = append(slices.DeleteFunc(l.facts.Mentions, func(m floor.Mention) bool { return m == floor.Mention{Package: name} }),
			floor.Mention{Package: name, Version: pkg.Version})
	}
	if !l.inTree() {
		l.locate()
	}
}

// inTree reports whether all of the program's code was fetched, unlike that of
// `uv run server.py`, whose tree holds only what it depends on.
func (l *launch) inTree() bool {
	return l.tree != nil && l.line.Source == "" && fspath.Within(l.program.Entry, realPath(l.tree.Files))
}

// signedName is what manifests call the program. It is the same on every machine.
func (l *launch) signedName() string {
	switch {
	case l.inTree():
		return l.program.Identity
	case l.program.Entry == "":
		return ""
	}
	return "file:" + filepath.Base(l.program.Entry)
}

// measure reads all of the program's files for its tree digest, if it has one.
// A fetched tree is read too: its record is the user's to edit.
func (l *launch) measure() (err error) {
	switch {
	case l.facts.Digest != "" || l.program.Entry == "":
	case l.inTree():
		if err = l.store.packages().Verify(l.tree.Record); err == nil {
			l.facts.Digest = l.tree.Digest
		} else if errors.Is(err, trees.ErrAltered) {
			err = fmt.Errorf("%w; `stockade doctor --repair` has them fetched again", err)
		}
	default:
		dir := filepath.Dir(l.program.Entry)
		files, exits := l.program.Files()
		l.exits = exits
		if l.facts.Digest, err = trees.DigestOf(dir, files); err == nil && exits != nil {
			l.facts.WithoutExits, err = trees.DigestOf(dir, slices.DeleteFunc(files, func(file string) bool { return slices.Contains(exits, file) }))
		}
	}
	if err != nil {
		return &unreadableError{err}
	}
	return nil
}

// An unreadableError can name a file of the server's.
type unreadableError struct{ error }

func (e *unreadableError) Error() string {
	return "its tree digest cannot be taken: " + e.error.Error()
}

func (e *unreadableError) Unwrap() error { return e.error }
