// Package target is what a command line runs: the program, the package that it
// comes from, and the facts by which the floor and signatures judge it.
package target

import (
	"fmt"
	"path/filepath"

	"stockade/supervisor/internal/fetch"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/image"
	"stockade/supervisor/internal/program"
	"stockade/supervisor/internal/remote"
)

// A Target is found from the command alone, and complete after [Target.Examine].
type Target struct {
	Request program.Request // as it was typed
	Program *program.Program
	Line    *launcher.Line // nil unless the command is npx, uvx or one of their kin
	Tree    *trees.Tree    // nil unless the program runs from a fetched tree
	Package *fetch.Package // set with Tree
	Process *image.Process // set with Tree, if that is an image
	Remote  *remote.Line   // nil unless the server is a URL
	Facts   floor.Program
	Exits   []string // the links that lead out of its files, once it is measured
}

// Find resolves a command. Of a package that may have to be fetched it learns
// only the name and identity, which select the settings that say how.
func Find(request program.Request, granted []string) (t *Target, err error) {
	if line, isRemote := remote.LineOf(request.Argv); isRemote {
		return findRemote(request, line)
	}
	t = &Target{Request: request}
	switch t.Line, err = launcher.Parse(request, granted); {
	case err != nil:
	case t.Line != nil && t.Line.Local != "":
		t.Program, err = fetch.Resolve(t.Line, nil)
	case t.Line != nil && t.Line.Identity != "":
		t.Program = &program.Program{Name: t.Line.Name, Identity: t.Line.Identity, Args: t.Line.Args}
	default:
		t.Program, err = program.Resolve(request)
	}
	if err != nil {
		return nil, err
	}
	t.factsFromCommand()
	return t, nil
}

// Fetchable reports whether the program comes from a package or an image that stockade fetches.
func (t *Target) Fetchable() bool {
	if run := t.Run(); run != nil {
		return run.Refusal == nil
	}
	return t.Line != nil && t.Line.Local == "" && !t.Line.Container
}

// RunAsTyped leaves a launcher's line to the launcher.
func (t *Target) RunAsTyped() error {
	typed, err := program.Resolve(t.Request)
	if t.Line = nil; err == nil {
		t.Program.Argv, t.Program.Path = typed.Argv, typed.Path
	}
	return err
}

// RunFrom takes over a held tree, and finds the program in it.
func (t *Target) RunFrom(tree *trees.Tree) error {
	if t.Tree = tree; tree.Image != nil {
		return t.runImage()
	}
	p, err := fetch.Resolve(t.Line, tree)
	if err == nil {
		t.Program, t.Package = p, fetch.Describe(t.Line, tree.Record)
	}
	return err
}

// CheckConfinable refuses a line that would not start inside a sandbox.
func (t *Target) CheckConfinable(online bool) error {
	switch {
	case t.Run() != nil:
		return t.Run().Refusal
	case t.Line != nil && t.Line.Container:
		return fmt.Errorf("%s starts the server outside any sandbox that stockade can make; to have its messages filtered, with no confinement but the container's own, the user can set --backend none",
			filepath.Base(t.Line.Request.Argv[0]))
	case t.Line != nil:
		return t.Line.CheckLauncher()
	}
	// This spares the host the minute in which npx retries with no network.
	if name := launcher.Buried(t.Request); name != "" && !online {
		return fmt.Errorf("its shell line does more than stockade can follow before it runs %s, so the package cannot be fetched for it: make the full path of %[1]s the command, and pass its variables with --env", name)
	}
	return nil
}

// Dir is the server's working folder, which a line can move with cd or --directory.
func (t *Target) Dir() string {
	if t.Line == nil {
		return t.Request.Dir
	}
	return t.Line.Request.Dir
}

// PackageName is what built-in profiles are matched by. Before a fetch it is
// the line's word, for the settings that the fetch itself needs.
func (t *Target) PackageName() string {
	switch {
	case t.Package != nil:
		return t.Package.Name
	case t.Line != nil:
		return t.Line.Package
	}
	return ""
}
