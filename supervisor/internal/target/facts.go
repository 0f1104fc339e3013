package target

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
	"stockade/supervisor/internal/admin"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
)

// factsFromCommand notes what the command line says of the program, before any fetch.
func (t *Target) factsFromCommand() {
	t.Facts = floor.Program{Unread: true, Arguments: t.Program.Args}
	switch line := t.Line; {
	case line == nil || line.Local != "":
		t.locate()
	case line.Container:
		t.Facts.Package, t.Facts.Mentions = line.Identity, []floor.Mention{{Package: line.Identity}}
	default:
		if len(line.Specs) == 1 {
			t.Facts.Package = line.Package
		}
		for _, spec := range line.Specs {
			t.Facts.Mentions = append(t.Facts.Mentions, floor.Mention{Package: t.packageKey(spec.Name)})
		}
	}
}

func (t *Target) packageKey(name string) string {
	if t.Line.Tool.Python() {
		return profiles.PackageKey("pypi:" + name)
	}
	return "npm:" + name
}

// locate notes where a program lies that is not in a fetched tree.
func (t *Target) locate() {
	p := t.Program
	if t.Facts.Place = p.Entry; p.Entry == "" && strings.HasPrefix(p.Identity, "file:") {
		t.Facts.Place = p.Identity[len("file:"):]
	}
	if p.Entry != "" && admin.Check(p.Entry) == nil {
		t.Facts.Path = p.Entry
	}
	if name, version := p.Claim(); name != "" {
		t.Facts.Mentions = append(t.Facts.Mentions, floor.Mention{Package: "npm:" + name, Version: version})
	}
}

// Examine completes the facts from the program's files, but for its digest and signature.
func (t *Target) Examine() {
	if t.Process != nil {
		if t.Tree.Image.Local { // anybody can give an image any name there
			t.Facts.Package = ""
		}
	} else if t.Tree != nil {
		t.factsFromTree()
	} else if t.Facts.Package != t.Program.Identity { // nothing was fetched to show whose executable it is
		t.Facts.Package = ""
	}
	t.Facts.Unread = false
}

func (t *Target) factsFromTree() {
	if t.Facts.Package == t.Package.Name && t.inTree() {
		t.Facts.Version = t.Package.Version
	} else {
		t.Facts.Package = ""
	}
	for _, pkg := range t.Tree.Packages {
		name := t.packageKey(pkg.Name)
		t.Facts.Mentions = append(slices.DeleteFunc(t.Facts.Mentions, func(m floor.Mention) bool { return m == floor.Mention{Package: name} }),
			floor.Mention{Package: name, Version: pkg.Version})
	}
	if !t.inTree() {
		t.locate()
	}
}

// inTree reports whether all of the program's code was fetched, unlike that of
// `uv run server.py`, whose tree holds only what it depends on.
func (t *Target) inTree() bool {
	return t.Tree != nil && t.Line.Source == "" && files.Within(t.Program.Entry, files.Real(t.Tree.Files))
}

// SignedName is what manifests call the program. It is the same on every machine.
func (t *Target) SignedName() string {
	switch {
	case t.inTree(), t.Remote != nil:
		return t.Program.Identity
	case t.Program.Entry == "":
		return ""
	}
	return "file:" + filepath.Base(t.Program.Entry)
}

// Measure reads all of the program's files for its tree digest, if it has one.
// A fetched tree is read too: its record is the user's to edit.
func (t *Target) Measure(store trees.Store) (err error) {
	switch {
	case t.Facts.Digest != "" || t.Program.Entry == "":
	case t.inTree():
		if err = store.Verify(t.Tree.Record); err == nil && t.Process != nil {
			t.Facts.Digest, t.Facts.Pulled = t.Tree.Seal, t.Tree.Digest // only the seal follows from its files
		} else if err == nil {
			t.Facts.Digest = t.Tree.Digest
		} else if errors.Is(err, trees.ErrAltered) {
			err = fmt.Errorf("%w; `stockade doctor --repair` has them fetched again", err)
		}
	default:
		dir := filepath.Dir(t.Program.Entry)
		all, exits := t.Program.Files()
		t.Exits = exits
		if t.Facts.Digest, err = trees.DigestOf(dir, all); err == nil && exits != nil {
			t.Facts.WithoutExits, err = trees.DigestOf(dir, slices.DeleteFunc(all, func(file string) bool { return slices.Contains(exits, file) }))
		}
	}
	if err != nil {
		return &UnreadableError{err}
	}
	return nil
}

// An UnreadableError can name a file of the server's.
type UnreadableError struct{ error }

func (e *UnreadableError) Error() string {
	return "its tree digest cannot be taken: " + e.error.Error()
}

func (e *UnreadableError) Unwrap() error { return e.error }
