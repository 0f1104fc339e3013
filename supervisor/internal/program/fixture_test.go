package program

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stockade/internal/files"
)

// machine is a scratch HOME. In its methods' arguments "~" stands for that HOME.
type machine struct {
	testing.TB
	home string
}

// binary is the content of a stand-in for a native executable.
const binary = "\x7fELF"

// newMachine makes files from "path" or "path: content", and links from "path -> target".
func newMachine(t testing.TB, files ...string) machine {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := machine{t, filepath.Join(root, "home")}
	m.make(append(files, "work/.keep", "Documents/tax.pdf", ".ssh/id")...)
	return m
}

func (m machine) abs(s string) string { return strings.ReplaceAll(s, "~", m.home) }

func (m machine) all(list []string) (out []string) {
	for _, s := range list {
		out = append(out, m.abs(s))
	}
	return out
}

func (m machine) make(files ...string) {
	m.Helper()
	for _, file := range m.all(files) {
		name, content, _ := strings.Cut(file, ": ")
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(m.home, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.RemoveAll(path)
		}
		if err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o755)
		}
		if err != nil {
			m.Fatal(err)
		}
	}
}

// resolve runs in ~/work, with path before the system's PATH.
func (m machine) resolve(path string, argv ...string) (*Program, error) {
	return Resolve(Request{
		Argv: m.all(argv), Dir: m.home + "/work", Home: m.home,
		Env: []string{"PATH=" + m.abs(path) + ":/usr/bin:/bin"},
	})
}

func (m machine) mustResolve(path string, argv ...string) *Program {
	m.Helper()
	p, err := m.resolve(path, argv...)
	if err != nil {
		m.Fatal(err)
	}
	return p
}

func (m machine) shows(v View, path string) bool {
	path = filepath.Join(m.home, path)
	return files.WithinAny(path, v.Reads) || files.WithinAny(path, v.Arguments)
}

func nodeAt(prefix string) []string {
	return []string{prefix + "/bin/node: " + binary, prefix + "/lib/node_modules/npm/package.json", prefix + "/etc/npmrc"}
}

func pythonAt(prefix string) []string {
	return []string{
		prefix + "/bin/python3.12: " + binary, prefix + "/bin/python3 -> python3.12",
		prefix + "/bin/python -> python3.12", prefix + "/lib/python3.12/os.py",
	}
}

func venvAt(dir, base string) []string {
	return []string{
		dir + "/pyvenv.cfg: home = ~/" + base + "/bin\r\n", dir + "/bin/python -> ~/" + base + "/bin/python",
		dir + "/lib/python3.12/site-packages/dep.py",
	}
}
