package program

import (
	"cmp"
	"path/filepath"
	"slices"
)

// underNVM follows "source nvm.sh" and "nvm use", which is how people give Node
// to a host that does not start from their shell. It reports false for any other
// command, and for a version that is not installed.
func (c command) underNVM(argv []string) (command, bool) {
	switch {
	case len(argv) == 2 && oneOf(argv[0], ". source") && filepath.Base(argv[1]) == "nvm.sh":
		c.env = append(slices.Clip(c.env), "NVM_DIR="+filepath.Dir(c.abs(argv[1])))
		next, _ := c.withNVMNode("default") // there need be none
		return next, true
	case len(argv) < 2 || argv[0] != "nvm" || argv[1] != "use":
		return c, false
	case slices.Contains(argv, "--lts"):
		return c.withNVMNode("lts/*")
	}
	asked := slices.DeleteFunc(slices.Clone(argv[2:]), func(arg string) bool { return arg == "--silent" })
	chosen := firstChoice(choice{versions: asked}, nearest(c.dir, func(dir string) choice { return versionFile(filepath.Join(dir, ".nvmrc")) }))
	if len(chosen.versions) == 0 {
		return c, false
	}
	return c.withNVMNode(chosen.versions[0])
}

func (c command) withNVMNode(want string) (command, bool) {
	root := c.getenv("NVM_DIR")
	for range maxDepth { // default, lts/*, lts/iron, v20.19.0
		alias := versionFile(filepath.Join(root, "alias", want))
		if !filepath.IsLocal(want) || alias.versions == nil {
			break
		}
		want = alias.versions[0]
	}
	if oneOf(want, "node stable") {
		want = ""
	}
	best := newest(filepath.Join(root, "versions/node"), want)
	if best == "" || !filepath.IsAbs(root) {
		return c, false
	}
	c.env = append(slices.Clip(c.env), "PATH="+filepath.Join(root, "versions/node", best, "bin")+":"+cmp.Or(c.getenv("PATH"), SystemPath))
	return c, true
}
