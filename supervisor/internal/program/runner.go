package program

import (
	"path/filepath"
	"slices"
	"strings"

	"stockade/internal/files"
	"stockade/profiles"
)

// packageScript shows the project of `npm run start` and its kin, whose code is
// the program.
func (r *resolver) packageScript(c command) {
	if !oneOf(filepath.Base(c.argv[0]), "npm pnpm yarn") {
		return
	}
	runs, dir := false, c.dir
	for args := c.argv[1:]; len(args) > 0 && args[0] != "--"; args = args[1:] {
		name, value, attached := strings.Cut(args[0], "=")
		if !oneOf(name, "--prefix -C --dir --cwd") {
			runs = runs || oneOf(name, "run run-script start")
		} else if attached {
			dir = c.abs(value)
		} else if len(args) > 1 {
			dir, args = c.abs(args[1]), args[1:]
		}
	}
	if c.dir = dir; runs {
		r.workingProject(c)
	}
}

// workingProject shows the project in which a runner looks a script up by name.
func (r *resolver) workingProject(c command) {
	if root, ok := r.projectRoot(c.workingFolder()); ok {
		r.project(root, 0)
		r.nodeModules(root)
	}
}

// toolchain gives a language server the installed toolchain that it runs, as gopls does go.
func (r *resolver) toolchain(c command) {
	for _, language := range profiles.Languages() {
		if !slices.Contains(language.Servers, filepath.Base(c.argv[0])) {
			continue
		}
		if exe, err := r.find(c.then(language.Commands[0])); err == nil && r.runtime(exe.place) {
			r.needs = append(r.needs, need{place: exe.place, public: true})
			r.addToPath(filepath.Dir(exe.spelled))
		}
	}
}

// NodeBeside returns the Node that lies beside a command given by its full path,
// unless that is the system's. People give nvm's npx so in order to get nvm's Node.
func NodeBeside(command string) string {
	dir := filepath.Dir(command)
	if !filepath.IsAbs(command) || files.WithinAny(dir, system) {
		return ""
	}
	node, _ := runnable(filepath.Join(dir, "node"), nil)
	return node.spelled
}
