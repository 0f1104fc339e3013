package fetch

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// Unbuilt returns the packages of a tree that have the source of a native
// add-on and no build of it, which their install scripts would make.
func Unbuilt(tree *trees.Tree) (names []string) {
	modules := os.DirFS(tree.Files + "/node_modules")
	for _, pattern := range []string{"*/binding.gyp", "@*/*/binding.gyp"} {
		recipes, _ := fs.Glob(modules, pattern) // only a bad pattern fails
		for _, recipe := range recipes {
			if name := path.Dir(recipe); launcher.IsNodeName(name) && !hasBuild(modules, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// hasBuild also looks in packages such as NAME-linux-x64, in which builds are shipped.
func hasBuild(modules fs.FS, name string) (found bool) {
	dirs, _ := fs.Glob(modules, name+"-linux-*")
	for _, dir := range append(dirs, name) {
		_ = fs.WalkDir(modules, dir, func(file string, _ fs.DirEntry, _ error) error {
			found = found || strings.HasSuffix(file, ".node")
			return nil
		})
	}
	return found
}
