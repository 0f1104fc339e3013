package layout

import (
	"path/filepath"
	"slices"

	"stockade/internal/files"
)

// maxIncludes bounds the configs that are read for one work tree.
const maxIncludes = 8

// matchWorkTree finds what git runs for a folder that has a .git.
func (s *scan) matchWorkTree(tree string) {
	own, elsewhere := GitDir(tree)
	if !elsewhere {
		own = filepath.Join(tree, ".git")
	}
	s.matchGitDir(own)
	if common, linked := readPointer(own, "commondir", ""); linked {
		own = common.Real
	}
	for i, configs := 0, []string{filepath.Join(own, "config")}; i < len(configs); i++ {
		config := readGitConfig(configs[i])
		if hooks := config.last("core.hookspath"); hooks != "" {
			s.match(files.Abs(hooks, s.home, tree), []string{""})
		}
		for _, path := range slices.Concat(config["include.path"], config["includeif.path"]) {
			if path = files.Abs(path, s.home, filepath.Dir(configs[i])); len(configs) < maxIncludes {
				configs = append(configs, files.Real(path))
				s.match(path, nil)
			}
		}
	}
}

// matchGitDir takes a folder for a .git, whatever its name. It leads to more that
// a walk passes by: submodules that are not checked out, and work trees that lie
// deep or in a dotted folder, as those of .claude/worktrees do.
func (s *scan) matchGitDir(dir string) {
	if s.gitDirs[dir] {
		return
	}
	s.gitDirs[dir] = true
	for _, names := range s.patterns[".git"] {
		if len(names) > 1 {
			s.match(dir, names[1:])
		}
	}
	if !s.inWritableGrant(dir) {
		return
	}
	s.enqueue(filepath.Join(dir, "modules"), maxDepth)
	if tree := readGitConfig(filepath.Join(dir, "config")).last("core.worktree"); tree != "" {
		s.enqueue(files.Abs(tree, s.home, dir), 0)
	}
	for _, entry := range s.list(filepath.Join(dir, "worktrees")) {
		record := filepath.Join(dir, "worktrees", entry.Name())
		if dotGit, ok := readPointer(record, "gitdir", ""); ok {
			s.enqueue(filepath.Dir(dotGit.Real), 0)
		}
	}
}

func (s *scan) enqueue(dir string, levels int) {
	if r := files.Resolve("/", dir); r.Err == nil && s.inWritableGrant(r.Real) {
		s.queue = append(s.queue, visit{r.Real, levels})
	}
}
