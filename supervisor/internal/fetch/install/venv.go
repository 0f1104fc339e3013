package install

import (
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// venvWiring returns what tells a virtual environment which code to start with:
// pyvenv.cfg and the links in bin. The tree digest leaves those out, as they name
// this machine's paths, so no package may have a say in them.
func (in *installer) venvWiring() map[string]string {
	wiring := map[string]string{"pyvenv.cfg": in.read("pyvenv.cfg")}
	for _, name := range in.glob("bin/*") {
		if target, err := in.files.Readlink(name); err == nil {
			wiring[name] = target
		}
	}
	return wiring
}

// describePython records each package that was asked for, from the installer's own files.
func (in *installer) describePython() {
	dists := in.glob("lib/*/site-packages/*.dist-info")
	for _, spec := range in.Specs {
		pkg := trees.Package{Name: spec.Name}
		for i, dist := range dists {
			name, version, _ := strings.Cut(strings.TrimSuffix(path.Base(dist), ".dist-info"), "-")
			if name = launcher.NormalName(name); name != spec.Name && (spec.Name != "" || in.read(dist+"/direct_url.json") == "") {
				continue
			}
			pkg.Name, pkg.Version = name, validVersion(version)
			for line := range strings.Lines(in.read(dist + "/RECORD")) {
				file, _, _ := strings.Cut(line, ",")
				if bin, ok := strings.CutPrefix(file, "../../../bin/"); ok && !strings.Contains(bin, "/") {
					pkg.Bins = append(pkg.Bins, bin)
				}
			}
			dists = slices.Delete(dists, i, i+1)
			break
		}
		for _, bin := range pkg.Bins {
			if launcher.NormalName(bin) == pkg.Name || len(pkg.Bins) == 1 {
				pkg.Default = bin
			}
		}
		in.tree.Packages = append(in.tree.Packages, pkg)
	}
}

// compile replaces any bytecode that a package brought with our own, which the
// read-only tree could not cache. With -I -S no package code runs to interfere.
func (in *installer) compile(ctx context.Context) error {
	err := fs.WalkDir(in.files.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != "__pycache__" {
			return err
		}
		if err := in.files.RemoveAll(name); err != nil || !d.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	if err != nil {
		return err
	}
	// It fails for any file that is not valid Python, which many packages hold.
	return fatal(in.run(ctx, step{quiet: true, argv: []string{
		in.tree.Runtime, "-I", "-S", "-m", "compileall", "-q", "-j", "0", "--invalidation-mode=unchecked-hash", filepath.Join(in.tree.Files, "lib"),
	}}))
}
