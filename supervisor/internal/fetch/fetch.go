// Package fetch turns a launcher's line, such as `npx -y pkg`, into a program
// that runs offline from a locked, read-only tree.
//
// Package launcher reads the line, registry the user's settings, install runs
// the package manager in a sandbox, image pulls an image, and trees keeps the
// result. This package decides when to fetch, and does so in a process that can
// outlive its caller.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stockade/profiles"
	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
	"stockade/supervisor/internal/floor"
	"stockade/supervisor/internal/program"
)

// A Fetcher fetches for one user.
type Fetcher struct {
	trees.Store
	Own        []string // stockade's folders, but for the cache
	RuntimeDir string
	// Hostile lists the folders that servers could ever write to.
	Hostile       func() ([]string, error)
	RequireLimits bool
	// Backend confines the steps that run package code.
	Backend string
	// Sources and Denied are the floor's.
	Sources floor.Sources
	Denied  []floor.Dependency
	// Signed are the trees that manifests are about, the one to prefer first.
	Signed []Signed
	// Say shows a line of progress, which may quote a package.
	Say func(string)
}

// Ensure holds the tree that a server is locked to. It fetches and locks one if
// there is none, and reports whether it did.
func (f *Fetcher) Ensure(ctx context.Context, server string, line *launcher.Line) (tree *trees.Tree, locked bool, err error) {
	var like *trees.Record
	other := line.Want
	other.Scripts = !other.Scripts
	if record, err := f.Locked(server, line.Key()); err == nil {
		if tree := f.moveToSigned(ctx, server, line, record); tree != nil {
			return tree, true, nil
		}
		if tree, err := f.Open(record.ID); !errors.Is(err, fs.ErrNotExist) {
			return tree, false, err
		}
		like = &record
		f.Say("its files or their runtime are gone; fetching the version that it is locked to")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	} else if record, err := f.Locked(server, other.Key()); err == nil {
		like = &record // --install-scripts is no update
	}
	lock, _ := f.lockfileFor(line, like)
	o, err := f.order(line, like, lock)
	if err != nil {
		return nil, false, err
	}
	if tree, err = f.obtain(ctx, o, time.Time{}); err != nil {
		return nil, false, err
	}
	if like != nil && like.Key == tree.Key && like.Digest != tree.Digest {
		f.Say("the new tree differs from the lost one; any descriptor that changed with it will wait for a review")
	}
	if err := f.Switch(server, tree); err != nil {
		tree.Close()
		return nil, false, err
	}
	return tree, true, nil
}

// Latest fetches what the line stands for now, and locks nothing. It also
// returns the record that the server is locked to, which may be empty.
func (f *Fetcher) Latest(ctx context.Context, server string, line *launcher.Line) (trees.Record, *trees.Tree, error) {
	current, err := f.Locked(server, line.Key())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return current, nil, err
	}
	o, err := f.order(line, nil, f.bindingLockfile(line))
	if err != nil {
		return current, nil, err
	}
	if current.Image != nil { // a registry that is down, or a stranger who takes the name there, is no update
		o.Pull.KeepTo(current.Image)
		o.Source += "-same"
	}
	tree, err := f.obtain(ctx, o, time.Now())
	return current, tree, err
}

// Back holds the tree that a server had before its last move, once that has
// passed its check. It also returns the record that the server is locked to.
func (f *Fetcher) Back(server string, line *launcher.Line) (current trees.Record, tree *trees.Tree, err error) {
	var previous trees.Record
	if current, err = f.Locked(server, line.Key()); err == nil {
		previous, err = f.Previous(server, current)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return current, nil, fmt.Errorf("%s has nothing to go back to: no update has moved it since it got its present line", server)
	} else if err != nil {
		return current, nil, err
	}
	if err = f.Verify(previous); err == nil {
		tree, err = f.Open(previous.ID)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("its files or their runtime are gone")
	}
	if err != nil {
		return current, nil, fmt.Errorf("%s cannot go back to %s: %w; to fetch that version again, put it on the line in your IDE's config", server, Describe(line, previous), err)
	}
	return current, tree, nil
}

// Switch locks a server to a tree, and collects what that leaves unused.
func (f *Fetcher) Switch(server string, tree *trees.Tree) error {
	if err := f.Lock(server, tree); err != nil {
		return fmt.Errorf("locking the package: %w", err)
	}
	f.Tidy()
	return nil
}

// Release lets go of a tree, and collects it if its server has moved on.
func (f *Fetcher) Release(server string, tree *trees.Tree) {
	tree.Close()
	if record, _ := f.Locked(server, tree.Key); record.ID != tree.ID {
		f.Tidy()
	}
}

// Tidy collects the unused trees, and only says if that fails.
func (f *Fetcher) Tidy() {
	if err := f.Collect(); err != nil {
		f.Say("an old package could not be deleted: " + err.Error())
	}
}

// Resolve finds what the line runs: in the tree, or with no tree in the project.
func Resolve(line *launcher.Line, tree *trees.Tree) (*program.Program, error) {
	bin, command := line.Local, line.Command
	if tree != nil {
		if bin = filepath.Join(tree.Files, "node_modules/.bin"); line.Tool.Python() {
			bin = filepath.Join(tree.Files, "bin")
		}
		if command == "" {
			command = tree.Packages[0].Default
		}
		if command == "" {
			return nil, fmt.Errorf("%s has no executable of its own name: name the package with --package or --from, and then the executable; if it has yet to be built, add --install-scripts",
				profiles.Mask([]string{line.Specs[0].Text})[0])
		}
	}
	first := append([]string{bin}, ownNode(line, tree)...)
	req := withPath(line.Request, first...)
	req.Argv, req.Project = append([]string{command}, line.Args...), line.Source
	if line.Tool == launcher.Bun {
		if _, noNode := program.Resolve(withArgv(req, "node")); noNode != nil || line.UnderBun {
			req.Argv = append([]string{line.Manager(), filepath.Join(bin, command)}, line.Args...)
		}
	}
	p, err := program.Resolve(req)
	if missing, ok := errors.AsType[*program.NotFoundError](err); ok && tree != nil && missing.Command == line.Command {
		return nil, fmt.Errorf("%q is neither an executable of the line's packages nor on PATH", command)
	} else if err != nil {
		return nil, err
	}
	p.Name, p.Identity = cmp.Or(line.Name, p.Name), cmp.Or(line.Identity, p.Identity)
	p.Path = append([]string{bin}, slices.DeleteFunc(p.Path, func(dir string) bool { return dir == bin })...)
	return p, nil
}

// ownNode returns the folder of the Node beside the line's launcher, if there is
// one and the tree's add-ons were not built for another.
func ownNode(line *launcher.Line, tree *trees.Tree) []string {
	node := program.NodeBeside(line.Request.Argv[0])
	if node == "" || line.Tool != launcher.NPM {
		return nil
	}
	if real, _ := filepath.EvalSymlinks(node); tree != nil && tree.Runtime != "" && tree.Runtime != real {
		return nil
	}
	return []string{filepath.Dir(node)}
}

// withPath puts first at the front of PATH, and the launcher's folder at the
// end: people give its full path because their host's PATH lacks it.
func withPath(req program.Request, first ...string) program.Request {
	path := append(first, cmp.Or(req.Getenv("PATH"), program.SystemPath))
	if filepath.IsAbs(req.Argv[0]) {
		path = append(path, filepath.Dir(req.Argv[0]))
	}
	req.Env = append(slices.Clip(req.Env), "PATH="+strings.Join(path, ":"))
	return req
}

func withArgv(req program.Request, argv ...string) program.Request {
	req.Argv = argv
	return req
}

// A Package is what a server runs from.
type Package struct {
	// Name is "npm:NAME" or "pypi:NAME". It is set only if the executable is that
	// package's, from the registry in the user's or administrator's settings.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// With lists what else the line asked for, as it spelled them.
	With []string `json:"with,omitempty"`
	// Image is set for a container image, whose Name is "image:" and its full name if a registry gave it.
	Image string `json:"image,omitempty"`
	// Digest covers the whole tree, dependencies included. An image's is its registry's, or its engine's id.
	Digest string `json:"digest"`
}

func (p *Package) String() string {
	if p.Image != "" {
		return fmt.Sprintf("%s (%.19s)", p.Image, p.Digest)
	}
	what := cmp.Or(p.Name, "version") + " " + p.Version
	if p.Version == "" {
		what = cmp.Or(p.Name, "its dependencies")
	}
	return fmt.Sprintf("%s (tree %.19s)", what, p.Digest)
}

// Describe says what a line runs from this tree.
func Describe(line *launcher.Line, record trees.Record) *Package {
	if record.Image != nil {
		return describeImage(line, record)
	}
	p := &Package{Digest: record.Digest}
	main := slices.IndexFunc(record.Packages, func(pkg trees.Package) bool {
		return line.Command == "" || slices.Contains(pkg.Bins, line.Command)
	})
	if main >= 0 {
		p.Version = record.Packages[main].Version
		if _, name, _ := strings.Cut(line.Package, ":"); name == record.Packages[main].Name {
			p.Name = line.Package
		}
	}
	for i, spec := range line.Specs {
		if i != main {
			p.With = append(p.With, profiles.Mask([]string{spec.Text})...)
		}
	}
	return p
}
