package pathcheck

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // as git names its objects
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/sandbox/internal/layout"
)

// A checkout that cannot replace a protected file still succeeds, and leaves it
// stale. Only git's index shows that: it no longer holds the file's object id.

const maxIndex, maxProtected = 16 << 20, 256 << 10

// A server can make protected files for its next start, and each is sought in the whole index.
const maxSought, maxSoughtInFolder = 128, 32

// A workTree has protected files that git tracks.
type workTree struct {
	index string
	was   os.FileInfo
	files map[string][]byte // by path, the object id under which the index has it
}

func (c *Checker) findWorkTrees() (trees []*workTree) {
	room := maxSought
	for _, m := range c.protected {
		if room == 0 || strings.Contains(m.Path+"/", "/.git/") {
			continue
		}
		index := c.indexAbove(m.Path)
		i := slices.IndexFunc(trees, func(t *workTree) bool { return t.index == index })
		if i < 0 {
			i, trees = len(trees), append(trees, &workTree{index: index, files: map[string][]byte{}})
		}
		trees[i].files[m.Path] = nil
		entries, _ := os.ReadDir(m.Path) // none, if it is a file
		entries = entries[:min(len(entries), maxSoughtInFolder, room-1)]
		room -= 1 + len(entries)
		for _, e := range entries {
			trees[i].files[filepath.Join(m.Path, e.Name())] = nil
		}
	}
	trees = slices.DeleteFunc(trees, func(t *workTree) bool { return t.index == "" })
	for _, t := range trees {
		t.stale()
	}
	return trees
}

func (c *Checker) indexAbove(path string) string {
	for dir := filepath.Dir(path); c.files.Find(dir).Shown; dir = filepath.Dir(dir) {
		repository, elsewhere := layout.GitDir(dir)
		if !elsewhere {
			repository = filepath.Join(dir, ".git")
		}
		if at := c.files.Find(filepath.Join(repository, "index")); at.Exists && at.Shown {
			return at.Path
		}
	}
	return ""
}

func (c *Checker) checkWorkTrees() (notes []Note) {
	for _, t := range c.tracked() {
		for _, path := range t.stale() {
			notes = append(notes, protected(c.files.Find(path)))
		}
	}
	return notes
}

// stale returns the files that have stayed as they were, though the index has moved on.
func (t *workTree) stale() (paths []string) {
	now, err := os.Lstat(t.index)
	if err != nil || t.was != nil && os.SameFile(now, t.was) && now.ModTime().Equal(t.was.ModTime()) {
		return nil
	}
	t.was = now
	index := readStart(t.index, maxIndex)
	for path, was := range t.files {
		content := readStart(path, maxProtected)
		object := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
		short, long := sha1.Sum(object), sha256.Sum256(object) //nolint:gosec // as above
		t.files[path] = nil
		for _, id := range [][]byte{short[:], long[:]} {
			if len(content) > 0 && bytes.Contains(index, id) {
				t.files[path] = id
			} else if bytes.Equal(id, was) {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}
