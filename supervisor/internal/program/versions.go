package program

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// errSystemVersion means that the shim passes on to the next program on PATH.
var errSystemVersion = errors.New("the version manager defers to the system")

// choice is the versions that a file or variable asks for, best first.
type choice struct {
	versions []string
	file     string
}

// installed finds name in the first chosen version that has it.
func installed(c command, versions string, chosen choice, name string) (executable, error) {
	via := slices.Clip(c.via)
	if chosen.file != "" {
		if file, err := locate(chosen.file, via); err == nil {
			via = file.trail()
		}
	}
	missing := ""
	for _, want := range chosen.versions {
		if want == "system" {
			return executable{}, errSystemVersion
		}
		if best := newest(versions, want); best == "" {
			missing = want
		} else if exe, err := runnable(filepath.Join(versions, best, "bin", name), via); err == nil {
			return exe, nil
		}
	}
	if missing == "" {
		return executable{}, errSystemVersion
	}
	return executable{}, fmt.Errorf("%q asks for version %q of %q, which is not in %q: install it, or give the program's full path",
		cmp.Or(chosen.file, "the version manager"), missing, name, versions)
}

// newest returns the folder in dir for a version, or for a prefix such as 3.12.
// Every version has the empty prefix.
func newest(dir, want string) (best string) {
	for _, e := range list(dir) {
		have, want := strings.TrimPrefix(e.Name(), "v"), strings.TrimPrefix(want, "v")
		if have == want {
			return e.Name()
		} else if (want == "" || strings.HasPrefix(have, want+".")) && compareVersions(have, strings.TrimPrefix(best, "v")) >= 0 {
			best = e.Name()
		}
	}
	return best
}

func compareVersions(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		x, _ := strconv.Atoi(a) // a pre-release such as 0rc1 sorts first
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	})
}

func firstChoice(choices ...choice) choice {
	for _, c := range choices {
		if len(c.versions) > 0 {
			return c
		}
	}
	return choice{}
}

// nearest returns the first choice made in dir or above it.
func nearest(dir string, read func(dir string) choice) choice {
	for _, folder := range Ancestors(filepath.Clean(dir)) {
		if c := read(folder); len(c.versions) > 0 {
			return c
		}
	}
	return choice{}
}

// versionFile reads a file such as .python-version: a version on each line.
func versionFile(file string) choice {
	chosen := choice{file: file}
	for _, fields := range fieldsOfLines(file) {
		chosen.versions = append(chosen.versions, fields[0])
	}
	return chosen
}

// toolVersions reads what dir's .tool-versions says of a tool, under any of its names.
func toolVersions(dir string, names ...string) choice {
	file := filepath.Join(dir, ".tool-versions")
	for _, fields := range fieldsOfLines(file) {
		if slices.Contains(names, fields[0]) {
			return choice{fields[1:], file}
		}
	}
	return choice{}
}

func fieldsOfLines(file string) (lines [][]string) {
	for line := range strings.Lines(text(file)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, fields)
		}
	}
	return lines
}
