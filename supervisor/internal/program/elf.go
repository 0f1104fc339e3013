package program

import (
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
)

func isELF(path string) bool { return head(path, int64(len(elf.ELFMAG))) == elf.ELFMAG }

// libraries shows the loader and the shared libraries of an executable, where
// they lie outside the system folders. It shows those files and never their
// folders: a run path is the program's own text, and could name anything.
func (r *resolver) libraries(file place, inherited []string, depth int) {
	if files.WithinAny(file.path, system) || storeParts(file.path) != nil || depth > maxDepth || !r.first("elf "+file.path) {
		return
	}
	d := readDynamic(file.path)
	dirs := slices.Clip(inherited)
	origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(file.path), "$ORIGIN", filepath.Dir(file.path))
	for _, dir := range d.runPath {
		if dir = origin.Replace(dir); filepath.IsAbs(dir) && !slices.Contains(dirs, dir) && len(dirs) < maxDynamic {
			dirs = append(dirs, dir)
		}
	}
	for _, name := range d.needed {
		candidates := []string{name}
		if !filepath.IsAbs(name) {
			candidates = nil
			for _, dir := range dirs {
				candidates = append(candidates, dir+"/"+name)
			}
		}
		for _, path := range candidates {
			if lib, err := locate(path, file.trail()); err == nil && isELF(lib.path) {
				if !r.inRuntime(lib) {
					r.add(lib)
					r.libraries(lib, dirs, depth+1)
				}
				break
			}
		}
	}
}

// inRuntime reports whether an installation shows the library lib.
func (r *resolver) inRuntime(lib place) bool {
	if files.WithinAny(lib.path, system) || storeParts(lib.path) != nil {
		r.needs = append(r.needs, need{place: place{links: lib.links}})
		return r.runtime(lib)
	}
	return slices.ContainsFunc(r.needs, func(n need) bool { return n.public && n.path != "" && files.Within(lib.path, n.path) })
}

type dynamic struct {
	needed  []string // the loader first
	runPath []string
}

// maxDynamic bounds the entries read from one file.
const maxDynamic = 256

// readDynamic reads the few strings it needs: elf.File.DynString would load the
// whole table, which in Node is megabytes. A damaged file needs nothing.
func readDynamic(path string) (d dynamic) {
	defer func() { _ = recover() }() // debug/elf is documented to panic on hostile input
	file, err := files.Open(os.OpenFile, path)
	if err != nil {
		return d
	}
	defer file.Close()
	f, err := elf.NewFile(file)
	if err != nil {
		return d
	}
	for _, prog := range f.Progs {
		if prog.Type == elf.PT_INTERP && d.needed == nil {
			d.needed = []string{cString(prog, 0)}
		}
	}
	section := f.SectionByType(elf.SHT_DYNAMIC)
	if section == nil || section.Size > maxText || int(section.Link) >= len(f.Sections) {
		return d
	}
	values := func(tag elf.DynTag) (values []string) {
		offsets, _ := f.DynValue(tag)
		for _, offset := range offsets[:min(len(offsets), maxDynamic)] {
			values = append(values, cString(f.Sections[section.Link], int64(offset)))
		}
		return values
	}
	d.needed = append(d.needed, values(elf.DT_NEEDED)...)
	for _, list := range append(values(elf.DT_RUNPATH), values(elf.DT_RPATH)...) {
		d.runPath = append(d.runPath, filepath.SplitList(list)...)
	}
	return d
}

func cString(r io.ReaderAt, offset int64) string {
	var buf [4096]byte
	n, _ := r.ReadAt(buf[:], offset)
	s, _, _ := strings.Cut(string(buf[:n]), "\x00")
	return s
}
