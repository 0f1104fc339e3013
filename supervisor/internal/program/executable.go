package program

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stockade/internal/files"
)

// executable is the file that a command starts.
type executable struct {
	place
	// spelled is absolute and keeps its links: Python finds its virtual
	// environment, and multi-call binaries their job, by this name.
	spelled string
	// launcher goes before spelled when the shebang names a shim.
	launcher []string
	// venv is the virtual environment of a Python interpreter, if it has one.
	venv string
}

const (
	// SystemPath is the PATH of a command that is given none.
	SystemPath = "/usr/local/bin:/usr/bin:/bin"
	maxShebang = 256 // the kernel reads no more
)

// executable finds c.argv[0] and records what starting it needs.
func (r *resolver) executable(c command) (executable, error) {
	if c.depth > maxDepth {
		return executable{}, fmt.Errorf("%q is reached through more than %d interpreters and wrappers", c.argv[0], maxDepth)
	}
	exe, err := r.find(c)
	if err != nil {
		return executable{}, err
	}
	r.needs = append(r.needs, need{place: exe.place, public: r.runtime(exe.place)})
	if !strings.Contains(c.argv[0], "/") || IsInterpreter(exe.spelled) {
		r.addToPath(filepath.Dir(exe.spelled)) // its children look it up again
	}
	if files.WithinAny(exe.path, system) && IsInterpreter(exe.path) && !isPython(exe.path) {
		return exe, nil
	}
	start := head(exe.path, maxShebang)
	if strings.HasPrefix(start, "#!") {
		return exe, r.shebang(c, &exe, start)
	}
	r.libraries(exe.place, nil, 0)
	if isPython(exe.path) {
		exe.venv = r.python(c, exe)
	}
	return exe, nil
}

// find looks c.argv[0] up as execvp would, and sees through shims.
func (r *resolver) find(c command) (executable, error) {
	name := c.argv[0]
	if strings.Contains(name, "/") {
		exe, err := runnable(c.abs(name), c.via)
		if errors.Is(err, fs.ErrNotExist) {
			return executable{}, &NotFoundError{Command: c.abs(name)}
		} else if err != nil {
			return executable{}, err
		}
		if exe, err = r.unshim(c, exe); !errors.Is(err, errSystemVersion) {
			return exe, err
		}
		name = filepath.Base(name)
	}
	path := cmp.Or(c.getenv("PATH"), SystemPath)
	for _, dir := range filepath.SplitList(path) {
		if exe, err := runnable(c.abs(filepath.Join(dir, name)), c.via); err == nil {
			if exe, err = r.unshim(c, exe); !errors.Is(err, errSystemVersion) {
				return exe, err
			}
		}
	}
	return executable{}, &NotFoundError{Command: name, Path: path}
}

func runnable(path string, via []string) (executable, error) {
	if err := unix.Access(path, unix.X_OK); errors.Is(err, fs.ErrPermission) {
		return executable{}, fmt.Errorf("%q is not executable: run chmod +x on it, or put its interpreter first", path)
	} else if err != nil {
		return executable{}, &fs.PathError{Op: "find", Path: path, Err: err}
	}
	p, err := locate(path, via)
	if err != nil {
		return executable{}, err
	}
	if !p.mode.IsRegular() {
		return executable{}, fmt.Errorf("%q is not a program: name the file to run", path)
	}
	return executable{place: p, spelled: path}, nil
}

// shebang records the interpreter and the package of a script.
func (r *resolver) shebang(c command, script *executable, start string) error {
	line, _, _ := strings.Cut(start[len("#!"):], "\n")
	if strings.HasSuffix(line, "\r") {
		return fmt.Errorf("the first line of %q ends in a carriage return, so Linux cannot run it: save it with LF line ends", script.spelled)
	}
	// The kernel passes everything after the interpreter as one argument.
	argv := []string{strings.Trim(line, " \t")}
	if i := strings.IndexAny(argv[0], " \t"); i >= 0 {
		argv = []string{argv[0][:i], strings.Trim(argv[0][i:], " \t")}
	}
	if node := NodeBeside(c.argv[0]); node != "" && strings.Contains(script.path, "/lib/node_modules/") { // a global package of that Node's
		c.env = append(slices.Clip(c.env), "PATH="+filepath.Dir(node)+":"+cmp.Or(c.getenv("PATH"), SystemPath))
	}
	c = c.then(argv...)
	c.argv[0], c.via = c.abs(argv[0]), script.trail()
	interpreter, err := r.executable(c)
	if err == nil && interpreter.spelled != c.argv[0] {
		script.launcher = append([]string{interpreter.spelled}, argv[1:]...)
	}
	if err == nil && filepath.Base(c.argv[0]) == "env" {
		if c, err = c.underEnv(); err == nil {
			interpreter, err = r.executable(c)
		}
	}
	if err != nil {
		return fmt.Errorf("the interpreter of %q: %w", script.spelled, err)
	}
	r.script(c, script.place, interpreter)
	return nil
}
