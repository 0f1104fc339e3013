package layout

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Hostname is the sandbox's.
const Hostname = "stockade"

var generatedNames = []string{"passwd", "group", "hostname", "hosts", "nsswitch.conf", "resolv.conf"}

func isGenerated(path string) bool {
	return filepath.Dir(path) == "/etc" && slices.Contains(generatedNames, filepath.Base(path))
}

func (l *Layout) generated(user string) map[string]string {
	field := strings.NewReplacer(":", "_", "\n", "_").Replace
	// Whoever else owns a file shows as nobody.
	return map[string]string{
		"passwd":        fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", field(user), os.Geteuid(), os.Getegid(), field(l.home)),
		"group":         fmt.Sprintf("%s:x:%d:\nnogroup:x:65534:\n", field(user), os.Getegid()),
		"hostname":      Hostname + "\n",
		"hosts":         "127.0.0.1 localhost " + Hostname + "\n::1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"resolv.conf":   "nameserver 127.0.0.1\n",
	}
}

func (l *Layout) fillEtc(root, user string) error {
	contents := map[string][]byte{}
	for name, text := range l.generated(user) {
		contents["/etc/"+name] = []byte(text)
	}
	for path, m := range l.mounts {
		if l.isCopied(m) {
			contents[path] = m.content
		}
	}
	for path, content := range contents {
		if err := os.MkdirAll(root+filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(root+path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Prepare makes the mount points and links in the folder that becomes the
// sandbox's root, and in the private HOME. It returns the links that lie in a
// [Memory] mount, which can only be made from inside.
func (l *Layout) Prepare(root, user string) (map[string]string, error) {
	if err := l.fillEtc(root, user); err != nil {
		return nil, err
	}
	later := map[string]string{}
	place := func(path string, want entry) error {
		switch parent := l.cover(filepath.Dir(path)); {
		case parent == nil:
			return want.makeIn(root, path)
		case parent.Kind == PrivateHome:
			return want.makeIn(parent.Source, strings.TrimPrefix(path, parent.Path))
		case parent.Kind == Memory && parent.Writable && want.kind == fs.ModeSymlink:
			later[path] = want.target
		}
		return nil
	}
	for _, m := range l.Mounts() {
		var want entry
		if m.IsDir() {
			want.kind = fs.ModeDir
		}
		if err := place(m.Path, want); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(l.links)) {
		if l.mounts[path] == nil && !isGenerated(path) {
			if err := place(path, entry{fs.ModeSymlink, l.links[path]}); err != nil {
				return nil, err
			}
		}
	}
	return later, nil
}

// An entry is a folder, a link or, with no kind, a file.
type entry struct {
	kind   fs.FileMode
	target string
}

// makeIn puts the entry at path below dir, which a server may have filled with
// anything. No link is followed, and os.Root holds even against a race.
func (e entry) makeIn(dir, path string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	path = strings.TrimPrefix(path, "/")
	for i, c := range path {
		if c == '/' {
			if err := (entry{kind: fs.ModeDir}).make(root, path[:i]); err != nil {
				return err
			}
		}
	}
	return e.make(root, path)
}

func (e entry) make(root *os.Root, path string) error {
	if info, err := root.Lstat(path); err == nil {
		target, _ := root.Readlink(path)
		switch {
		case e == entry{info.Mode().Type(), target}:
			if info.IsDir() && info.Mode()&0o700 != 0o700 {
				return root.Chmod(path, 0o700)
			}
			return nil
		case target != "":
			err = root.Remove(path)
		default: // the server's data, so keep it
			err = root.Rename(path, path+".moved-"+rand.Text()[:6])
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	var err error
	switch e.kind {
	case fs.ModeDir:
		err = root.Mkdir(path, 0o755)
	case fs.ModeSymlink:
		err = root.Symlink(e.target, path)
	default:
		var file *os.File
		if file, err = root.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			err = file.Close()
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil // another copy of the server is starting too
	}
	return err
}
