package pathcheck

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"stockade/internal/files"
	"stockade/sandbox/internal/layout"
)

// findFlaws looks for a repository without its work tree, in which git takes
// every file for deleted, and for a database without its write-ahead log.
func (c *Checker) findFlaws() (notes []Note) {
	for _, m := range c.grants {
		if tree := filepath.Dir(m.Path); filepath.Base(m.Path) == ".git" && m.Checkout == "" && !c.files.Find(tree).Shown {
			notes = append(notes, c.note(NoWorkTree, m.Path, "", m.Writable))
		} else if m.Database && c.files.Find(m.Path+"-wal").Mount.Is(layout.Empty) && usesWAL(m.Path) {
			notes = append(notes, c.note(Database, m.Path, "", true))
		}
	}
	return notes
}

// checkMainTrees is for work in the main work tree of a granted worktree. Git takes
// that for a repository again once a checkout outside has replaced the hidden HEAD.
func (c *Checker) checkMainTrees(w Work) (notes []Note) {
	for _, m := range c.grants {
		if m.Checkout == "" {
			continue
		}
		head := c.files.Find(filepath.Join(m.Path, "HEAD"))
		if now, err := os.Lstat(head.Path); !head.Mount.Is(layout.Hidden) || err != nil ||
			os.SameFile(now, head.Mount.Info) && now.ModTime().Equal(head.Mount.Info.ModTime()) {
			continue
		}
		if slices.ContainsFunc(slices.Concat(w.Paths, w.Words, []string{"."}), func(spelled string) bool {
			at := c.find(spelled)
			return !at.Shown && files.Within(at.Path, filepath.Dir(m.Path))
		}) {
			notes = append(notes, c.note(NoWorkTree, m.Path, "", m.Writable))
		}
	}
	return notes
}

// usesWAL reads the write version in SQLite's header.
func usesWAL(path string) bool {
	header := readStart(path, 19)
	return len(header) == 19 && header[18] == 2
}

// readStart reads from a file that a server may have replaced with anything.
func readStart(path string, most int64) []byte {
	content, _ := files.ReadRegular(files.NoFollow, path, most)
	return content
}

// checkGrants finds those that no longer lead to what is at their path: a mount
// follows its folder to the trash, and outlives a file that an editor replaced.
// What can destroy work is noted each time, and the rest once.
func (c *Checker) checkGrants() (notes []Note) {
	for _, n := range c.flaws {
		if n.Reason == NoWorkTree && (n.Write || !c.told[n.Path]) {
			notes, c.told[n.Path] = append(notes, n), true
		}
	}
	for _, m := range c.grants {
		stat, path := os.Lstat, m.Source
		if m.Link != "" {
			stat, path = os.Stat, m.Link
		}
		if now, err := stat(path); (err != nil || !os.SameFile(now, m.Info)) && (m.Writable || m.IsDir() || !c.told[m.Path]) {
			c.told[m.Path] = true
			notes = append(notes, Note{Path: m.Path, Reason: Moved, Write: m.Writable, Named: cmp.Or(m.Link, m.Path), Minor: !m.Writable && !m.IsDir()})
		}
	}
	return notes
}
