package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
)

// A checkout is a linked worktree or a submodule: a work tree whose .git is a
// file, which says where the repository is. A server may have written that
// file, and whatever it points to.
type checkout struct {
	tree       string
	own        files.Route // its HEAD and index, where .git points
	repository string      // the objects and refs; for a submodule the same
	doubt      string      // why it is not followed
}

// sharedFolders are what a linked worktree uses of a repository's, by gitrepository-layout(5).
var sharedFolders = []string{"branches", "common", "hooks", "info", "lfs", "logs", "objects", "refs", "reftable", "remotes", "rr-cache", "worktrees"}

// findCheckouts looks at each granted folder and the project. It precedes the
// grants, since from then on the history doubts what is in them.
func (b *builder) findCheckouts() error {
	paths := slices.Concat(b.req.Write, b.req.Read, b.req.Named)
	if b.req.Repository == nil || len(paths) == 0 {
		return nil
	}
	for _, path := range append(paths, b.Project()) {
		tree := files.Resolve("/", path).Real
		own, linked := readPointer(tree, ".git", "gitdir: ")
		if !linked || own.Err != nil || slices.ContainsFunc(b.checkouts, func(c checkout) bool { return c.tree == tree }) {
			continue
		}
		c := checkout{tree: tree, own: own}
		if err := b.verify(&c); err != nil {
			return fmt.Errorf("recording a git worktree: %w", err)
		}
		b.checkouts = append(b.checkouts, c)
	}
	return nil
}

// verify finds the repository, or a doubt. The two must name each other, and
// one of them must have done so before any server could write there.
func (b *builder) verify(c *checkout) error {
	back, tree, repository := namedBack(c.own.Real)
	c.repository = repository
	_, plantedThere := b.history.planted(c.own, b.home)
	_, plantedBack := b.history.planted(tree, b.home)
	dotGit := filepath.Join(c.tree, ".git")
	switch {
	case tree.Real != c.tree || !isRepository(repository) || files.Within(c.tree, c.own.Real):
		c.doubt = "which is no repository that names it back"
	case plantedThere || plantedBack:
		c.doubt = "but a link on the way lies in a folder that a server could write to"
	case tooWide(repository, b.home) || b.withheld(repository, false) != "":
		c.doubt = "which needs a grant by its own path"
	case !b.history.covers(dotGit, b.home) || !b.history.covers(back, b.home):
		return b.history.pair(dotGit, c.own.Real)
	case !b.history.paired(dotGit, c.own.Real) && !b.vouched(c):
		c.doubt = "but servers could write to both, and may have joined them: if you did that, grant that path too"
	}
	return nil
}

// vouched reports whether the user has granted a checkout's own folder by its path.
func (b *builder) vouched(c *checkout) bool {
	grants := b.req.Write
	if !slices.ContainsFunc(grants, func(path string) bool { return files.Within(c.tree, files.Resolve("/", path).Real) }) {
		grants = slices.Concat(grants, b.req.Read)
	}
	return slices.Contains(grants, c.own.Real)
}

// namedBack returns the file in which a checkout's own folder names its work
// tree, that tree, and the repository. Which that is goes by where the folder
// lies, as commondir could name any.
func namedBack(own string) (file string, tree files.Route, repository string) {
	common, linked := readPointer(own, "commondir", "")
	if !linked {
		file = filepath.Join(own, "config")
		if path := readGitConfig(file).last("core.worktree"); path != "" {
			tree = files.Resolve(own, path)
		}
		return file, tree, own
	}
	repository = filepath.Dir(filepath.Dir(own))
	if dotGit, ok := readPointer(own, "gitdir", ""); ok && common.Real == repository &&
		filepath.Base(filepath.Dir(own)) == "worktrees" && filepath.Base(dotGit.Real) == ".git" {
		tree = files.Route{Real: filepath.Dir(dotGit.Real), Links: dotGit.Links}
	}
	return filepath.Join(own, "gitdir"), tree, repository
}

// readPointer follows a file of git's that holds one path.
func readPointer(dir, name, prefix string) (files.Route, bool) {
	text, err := files.ReadRegular(files.NoFollow, filepath.Join(dir, name), unix.PathMax)
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if err != nil || !ok {
		return files.Route{}, false
	}
	return files.Resolve(dir, path), true
}

// GitDir reads where a .git file, such as a submodule's, says that the rest is.
func GitDir(project string) (string, bool) {
	r, ok := readPointer(project, ".git", "gitdir: ")
	return r.Real, ok
}

func isRepository(dir string) bool {
	return files.Exists(dir+"/HEAD") && files.Exists(dir+"/objects") && files.Exists(dir+"/refs")
}

// addRepositories shows the repository of each granted checkout, with that grant's access.
func (b *builder) addRepositories() error {
	for _, c := range b.checkouts {
		tree, there := b.cover(c.tree), b.cover(c.repository)
		granted := there.Is(Host) && there.Granted && there.Checkout == "" // and then the user's grant decides
		switch {
		case !tree.Is(Host) || !tree.Granted:
		case granted:
			b.addLinks(c.own.Links)
		case c.doubt != "":
			b.req.Skipped(c.tree, fmt.Sprintf("is shown without its git repository: its .git points to %q, %s", c.own.Real, c.doubt))
		case b.req.Repository(c.repository, tree.Writable):
			if err := b.showRepository(c, tree.Writable); err != nil {
				return err
			}
		}
	}
	return nil
}

// showRepository mounts it whole, as git renames files at its top: were that
// scratch space, packing the refs would lose them.
func (b *builder) showRepository(c checkout, writable bool) error {
	b.addLinks(c.own.Links)
	if err := b.showPart(c, c.repository, writable); err != nil || c.own.Real == c.repository {
		return err
	}
	// The other worktrees must be seen, or git would prune their objects.
	if err := b.showPart(c, filepath.Dir(c.own.Real), false); err != nil {
		return err
	}
	if err := b.showPart(c, c.own.Real, writable); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.repository)
	for _, e := range entries {
		// With HEAD, the main work tree would pass for one whose files are all deleted.
		if e.IsDir() && !slices.Contains(sharedFolders, e.Name()) || e.Name() == "HEAD" && filepath.Base(c.repository) == ".git" {
			if err := b.hide(files.Resolve(c.repository, e.Name())); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return err
	}
	return b.protect(filepath.Join(c.own.Real, "gitdir"))
}

func (b *builder) showPart(c checkout, dir string, writable bool) error {
	if m := b.mounts[dir]; m.Is(Host) && (m.Checkout == "" || m.Writable) {
		return nil
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	m := b.bind(dir, info, writable)
	if m.Granted, m.Checkout = true, c.tree; writable {
		return b.history.add(dir)
	}
	return nil
}
