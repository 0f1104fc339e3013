package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"stockade/internal/files"
)

// ImagePath is where a sandbox has the [Root] that its init changes to.
const ImagePath = "/.image"

// An Image is an unpacked container image; sandbox.Image explains the fields.
type Image struct {
	Files, Dir string
	Binds      []Bind
	ReadOnly   bool
	// Nested leaves /dev, /proc and /sys to gVisor.
	Nested bool
}

// A Bind is a mount in an [Image]. With neither Source nor Volume, it is scratch space.
type Bind struct {
	At     string // the absolute path inside
	Source string // a granted path
	// Volume names a folder that lasts as long as [Request.PrivateHome], and starts with the image's files.
	Volume string
	// Unnamed is a volume that lasts for one start.
	Unnamed  bool
	ReadOnly bool
	Create   bool // make Source, as a folder, if it is missing
}

// A Root is a second root in a sandbox: an image under scratch space, with parts
// of the sandbox's layout mounted again. So it shows no more than that layout,
// and keeps its hidden secrets, protected files and pins.
type Root struct {
	Files    string
	ReadOnly bool
	// Entries lie over the image. Every mount point is among them, with the
	// folders above it, so no link of the image can lead a mount astray.
	Entries []Entry

	mounts map[string]*Mount // by their paths in the image
	places map[string]string // where each bind has gone, by the path that it names
}

// An Entry is a folder, a link or a file.
type Entry struct {
	Path    string
	Kind    fs.FileMode
	Content string // of a link, its target
}

// Reroot decides the root for an image. It creates the volumes that are new.
func (l *Layout) Reroot(image Image, grants []string) (*Root, error) {
	r := &Root{Files: image.Files, ReadOnly: image.ReadOnly, mounts: map[string]*Mount{}, places: map[string]string{}}
	binds := slices.Concat(l.unbound(image.Binds, grants), image.Binds)
	if image.ReadOnly {
		binds = slices.Insert(binds, 0, Bind{At: "/tmp"})
	}
	slices.SortStableFunc(binds, func(a, b Bind) int { return strings.Compare(a.At, b.At) })
	for _, b := range binds {
		if err := r.bind(l, b); err != nil {
			return nil, fmt.Errorf("mounting at %q in the image: %w", b.At, err)
		}
	}
	if m := l.mounts[TrustPath]; m != nil {
		r.mounts[TrustPath] = m
	}
	if !image.Nested {
		r.addKernel(l)
	}
	return r, r.addEntries(l, image.Dir)
}

// unbound returns the grants that no bind moves elsewhere, each at its own path.
func (l *Layout) unbound(binds []Bind, grants []string) (more []Bind) {
	var sources []string
	for _, b := range binds {
		sources = append(sources, files.Real(b.Source))
	}
	for _, path := range grants {
		if real := files.Real(path); !slices.Contains(sources, real) && len(l.granted(real)) > 0 {
			more, sources = append(more, Bind{At: path, Source: path}), append(sources, real)
		}
	}
	for _, m := range l.Mounts() { // a worktree's .git names its repository by this path
		if m.Checkout != "" && !files.WithinAny(m.Path, sources) {
			more, sources = append(more, Bind{At: m.Path, Source: m.Path}), append(sources, m.Path)
		}
	}
	return more
}

// granted returns copies of the mounts that make up what is granted at and below a real path.
func (l *Layout) granted(path string) (mounts []Mount) {
	if around := l.cover(path); around.Is(Host) && around.Path != path && l.inGrant(path) {
		pins := slices.DeleteFunc(slices.Clone(around.Pins), func(pin string) bool { return pin == path || !files.Within(pin, path) })
		if r := files.Resolve("/", path); r.Err == nil && r.Links == nil {
			mounts = append(mounts, Mount{Path: path, Source: path, Info: r.Info, Writable: around.Writable, Granted: true, Pins: pins})
		}
	}
	for _, m := range l.Mounts() {
		if files.Within(m.Path, path) && (m.Is(Host) || m.Is(Hidden)) && l.inGrant(m.Path) {
			mounts = append(mounts, *m)
		}
	}
	return mounts
}

func (l *Layout) inGrant(path string) bool {
	for m := l.cover(path); m.Is(Host) || m.Is(Hidden); m = l.cover(filepath.Dir(m.Path)) {
		if m.Granted {
			return true
		}
	}
	return false
}

func (r *Root) bind(l *Layout, b Bind) error {
	at, err := r.resolve(b.At)
	if err != nil {
		return err
	} else if at == "/" || at == "/dev" || at == "/sys" || files.Within(at, "/proc") || files.Within(at, "/sys") && at != b.At {
		return fmt.Errorf("the sandbox needs %q for itself", at)
	}
	from, mounts := at, []Mount{{Path: at, Kind: Memory, Writable: true}}
	switch home := l.mounts[l.home]; {
	case b.Source != "":
		from = files.Real(b.Source)
		if mounts = l.granted(from); len(mounts) == 0 {
			return fmt.Errorf("%q does not exist, or may not be shown", b.Source)
		}
	case b.Volume != "" && home.Is(PrivateHome):
		mounts[0].Kind = PrivateHome
		if mounts[0].Source, mounts[0].Info, err = volume(home.Source, b.Volume, r.Files+at); err != nil {
			return fmt.Errorf("the volume %s: %w", b.Volume, err)
		}
	case (b.Volume != "" || b.Unnamed) && cover(r.mounts, at) == nil && (!r.ReadOnly || b.ReadOnly):
		return nil // the root will do, and has the image's files
	}
	r.places[filepath.Clean(b.At)] = at
	for _, m := range mounts {
		m.Writable = m.Writable && !b.ReadOnly
		moved := m.moved(from, at)
		// Only what this covers may go. The image's links may have led it among another's protected files.
		maps.DeleteFunc(r.mounts, func(path string, _ *Mount) bool { return files.Within(path, moved.Path) })
		r.mounts[moved.Path] = moved
	}
	return nil
}

func (m Mount) moved(from, to string) *Mount {
	move := func(path string) string { return filepath.Join(to, strings.TrimPrefix(path, from)) }
	m.Path, m.Pins = move(m.Path), slices.Clone(m.Pins)
	for i, pin := range m.Pins {
		m.Pins[i] = move(pin)
	}
	return &m
}

// resolve follows the image's links as the program would, as far as the first mount. What is
// named below a bind goes below it, so that no link can lead a mask away from what it is to cover.
func (r *Root) resolve(path string) (string, error) {
	at, named := "/", "/"
	for name := range strings.SplitSeq(filepath.Clean(path)[1:], "/") {
		at, named = filepath.Join(at, name), filepath.Join(named, name)
		if place, bound := r.places[named]; bound {
			at = place
		} else if cover(r.mounts, at) == nil {
			real, err := securejoin.SecureJoin(r.Files, at)
			if err != nil {
				return "", errors.New("the image's links go round in a circle")
			}
			at = filepath.Join("/", strings.TrimPrefix(real, r.Files))
		}
		if m := cover(r.mounts, at); m != nil && m.Source != "" && files.Resolve(m.Source, "."+at[len(m.Path):]).Links != nil {
			return "", errors.New("the way leads through a link in another mount")
		}
	}
	return at, nil
}

// volume returns a volume's folder. A new one starts with what the image has at its place.
func volume(home, name, seed string) (string, fs.FileInfo, error) {
	if err := (entry{kind: fs.ModeDir}).makeIn(home, "volumes"); err != nil {
		return "", nil, err
	}
	dir := filepath.Join(home, "volumes", name)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		draft, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
		if err != nil {
			return "", nil, err
		}
		defer os.RemoveAll(draft)
		if files.Resolve("/", seed).Links == nil && files.Exists(seed) {
			err = os.CopyFS(draft, os.DirFS(seed))
		}
		if err != nil {
			return "", nil, err
		}
		_ = os.Rename(draft, dir) // another copy of the server may have been first
	}
	if err := (entry{kind: fs.ModeDir}).makeIn(home, "volumes/"+name); err != nil {
		return "", nil, err
	}
	info, err := os.Lstat(dir)
	return dir, info, err
}

func (r *Root) addKernel(l *Layout) {
	r.mounts["/sys"] = &Mount{Path: "/sys", Kind: Memory} // Go reads there as the init starts
	for path, m := range l.mounts {
		kernels := m.Is(Proc) || m.Is(Terminals) || path == "/dev/shm" || m.IsDevice() || m.Is(Host) && files.Within(path, "/sys")
		if kernels && !m.Granted && r.mounts[path] == nil {
			r.mounts[path] = m
		}
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		r.Entries = append(r.Entries, Entry{"/dev/" + name, fs.ModeSymlink, target})
	}
}

// addEntries adds the files that a container engine supplies, and the mount points.
func (r *Root) addEntries(l *Layout, dir string) error {
	generated := l.generated("")
	generated["hosts"] += "127.0.0.1 host.docker.internal host.containers.internal\n"
	etc, err := r.resolve("/etc")
	if err != nil {
		return err
	}
	for _, name := range []string{"hostname", "hosts", "nsswitch.conf", "resolv.conf"} {
		r.Entries = append(r.Entries, Entry{Path: filepath.Join(etc, name), Content: generated[name]})
	}
	for _, path := range []string{dir, "/tmp"} {
		if real, err := r.resolve(path); err == nil && !files.Exists(r.Files+real) {
			r.Entries = append(r.Entries, Entry{Path: real, Kind: fs.ModeDir})
		}
	}
	for _, path := range []string{"/dev", "/proc", "/sys"} {
		r.Entries = append(r.Entries, Entry{Path: path, Kind: fs.ModeDir})
	}
	for _, m := range r.Mounts("/") {
		point := Entry{Path: m.Path}
		if m.IsDir() {
			point.Kind = fs.ModeDir
		}
		r.Entries = append(r.Entries, point)
	}
	return nil
}

// Mounts returns the mounts, each after those above it, for a root that lies at this path.
func (r *Root) Mounts(root string) (all []*Mount) {
	for _, path := range slices.Sorted(maps.Keys(r.mounts)) {
		all = append(all, r.mounts[path].moved("/", root))
	}
	return all
}

// Fill makes the entries in the folder that is laid over the image.
func (r *Root) Fill(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, e := range r.Entries {
		name := "." + e.Path
		switch err = root.MkdirAll(filepath.Dir(name), 0o755); {
		case err != nil:
		case e.Kind == fs.ModeDir:
			err = root.MkdirAll(name, 0o755)
		case e.Kind == fs.ModeSymlink:
			err = root.Symlink(e.Content, name)
		default:
			err = root.WriteFile(name, []byte(e.Content), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeMissing creates the folders that Docker would, unless a server could have led the way there.
func (b *builder) makeMissing() error {
	for _, path := range b.req.Create {
		r := files.Resolve("/", path)
		if _, planted := b.history.planted(r, b.home); errors.Is(r.Err, fs.ErrNotExist) && !planted && b.withheld(path, true) == "" {
			if err := os.MkdirAll(r.Real, 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}
