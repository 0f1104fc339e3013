package install

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"stockade/supervisor/internal/fetch/launcher"
	"stockade/supervisor/internal/fetch/trees"
)

// pinsFile is a Python tree's lockfile, with NAME==VERSION on each line.
const pinsFile = "requirements.txt"

// nodeLockfiles has each manager's file, and how to take the registry's address out of it.
var nodeLockfiles = map[launcher.Tool]struct{ name, address, without string }{
	launcher.NPM:  {"package-lock.json", `(?m)^ *"resolved": "https?://[^"]*\.tgz",\n`, ""},
	launcher.PNPM: {"pnpm-lock.yaml", `, tarball: '?https?://[^}]*\.tgz'?\}`, "}"},
	launcher.Bun:  {"bun.lock", `"https?://[^"]*\.tgz", \{`, `"", {`},
}

// keepLockfile saves what a manifest can carry, for a tree that any machine could build.
func (in *installer) keepLockfile() error {
	if !in.fromRegistry() || len(in.Specs) == 0 || in.Project != nil {
		return nil
	}
	lock := trees.Lockfile{Tool: string(in.Tool), Files: map[string]string{}}
	for i, spec := range in.Specs {
		lock.Packages = append(lock.Packages, trees.Request{Spec: spec.Text, Name: spec.Name, Version: in.tree.Packages[i].Version})
	}
	if file, isNode := nodeLockfiles[in.Tool]; isNode {
		lock.Files["package.json"] = in.read("package.json")
		lock.Files[file.name] = regexp.MustCompile(file.address).ReplaceAllString(in.read(file.name), file.without)
	}
	for _, dist := range in.glob("lib/*/site-packages/*.dist-info") {
		lock.Files[pinsFile] += strings.Replace(strings.TrimSuffix(path.Base(dist), ".dist-info"), "-", "==", 1) + "\n"
	}
	for _, text := range lock.Files { // it is to be published
		if text == "" || slices.ContainsFunc(in.Registry.Secrets, func(secret string) bool { return len(secret) >= 8 && strings.Contains(text, secret) }) {
			return nil
		}
	}
	return in.tree.KeepLockfile(lock)
}

// restoreProject writes the files from which a Node manager builds the signed tree.
func (in *installer) restoreProject() (err error) {
	for _, name := range []string{"package.json", nodeLockfiles[in.Tool].name} {
		err = errors.Join(err, in.files.WriteFile(name, []byte(in.Lockfile.Files[name]), 0o644))
	}
	return err
}

// pins returns the requirements that hold Python to the signed tree.
func (in *installer) pins() []string {
	if in.Lockfile == nil {
		return nil
	}
	return strings.Fields(in.Lockfile.Files[pinsFile])
}
