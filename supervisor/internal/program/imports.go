package program

import (
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// imports shows the code beside a lone script that it imports, and so on. The
// folder may be Downloads or HOME, so nothing else in it is shown.
func (r *resolver) imports(script place, extensions string) {
	dir := script.parent()
	isCode := func(e fs.DirEntry) bool {
		ext := filepath.Ext(e.Name())
		return oneOf(ext, extensions) && ext != ".json"
	}
	byName := map[string][]fs.DirEntry{}
	for _, e := range list(dir.path) {
		if name := e.Name(); name[0] != '.' && (e.IsDir() || isCode(e)) {
			stem, _, _ := strings.Cut(name, ".")
			byName[stem] = append(byName[stem], e)
		}
	}
	for queue := []place{script}; len(queue) > 0; queue = queue[1:] {
		dir.via = append(slices.Clip(script.via), queue[0].path)
		for word := range words(loadingLines(text(queue[0].path))) {
			stem, _, _ := strings.Cut(strings.TrimLeft(word, "."), ".")
			for _, e := range byName[stem] {
				p, ok := dir.entry(e.Name())
				if !ok || e.IsDir() && !slices.ContainsFunc(list(p.path), isCode) {
					continue
				}
				if r.add(p); p.mode.IsRegular() {
					queue = append(queue, p)
				}
			}
			delete(byName, stem)
		}
	}
}

// loadingLines returns the lines that load or start other code.
func loadingLines(source string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(source, "\n"), func(line string) bool {
		loads := func(keyword string) bool { return strings.Contains(line, keyword) }
		return !slices.ContainsFunc([]string{"import", "require", "from ", "source ", "exec ", "node ", "python"}, loads)
	}), "\n")
}

func words(s string) iter.Seq[string] {
	return strings.FieldsFuncSeq(s, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '-' && c != '.'
	})
}
