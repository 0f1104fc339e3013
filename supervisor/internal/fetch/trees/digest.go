package trees

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"stockade/internal/files"
)

// Digests identify a tree's content. docs/packages.md defines both.
type Digests struct {
	// Digest is the same on every machine that installs the same packages.
	Digest string `json:"digest"`
	// Seal also covers what the installer generated for this machine.
	Seal string `json:"seal"`
}

// ErrAltered means that a tree is no longer what was fetched.
var ErrAltered = errors.New("its files have changed since they were fetched")

// Verify reads a whole tree, and compares it with the record of a lock. The error
// is [fs.ErrNotExist] if the tree is gone.
func (s Store) Verify(locked Record) error {
	t, err := s.Open(locked.ID)
	if err != nil {
		return err
	}
	defer t.Close()
	have, err := t.digests()
	if err == nil && have != locked.Digests {
		return ErrAltered
	}
	return err
}

// Discard makes a lock's tree count as gone, or drops a lock that cannot be
// read. Whoever runs from the tree carries on.
func (s Store) Discard(l Lock) error {
	if l.Err != nil {
		return os.Remove(l.file)
	}
	return os.RemoveAll(filepath.Join(s.Dir(), l.ID, "record.json"))
}

// digests leaves an image the digest that it was pulled by, and seals that with its files and its configuration.
func (t *Tree) digests() (Digests, error) {
	d, err := digest(t.Files)
	if t.Image != nil {
		all, _ := json.Marshal([]any{t.Digest, t.Image, d.Seal}) // strings always encode
		d = Digests{t.Digest, fmt.Sprintf("sha256:%x", sha256.Sum256(all))}
	}
	return d, err
}

func digest(dir string) (Digests, error) {
	venv := files.Exists(filepath.Join(dir, "pyvenv.cfg"))
	all, err := fingerprints(dir)
	if err != nil {
		return Digests{}, err
	}
	portable, whole := sha256.New(), sha256.New()
	for _, f := range all {
		name := f.path[len(dir)+1:]
		fmt.Fprintf(whole, "%s %x %s\x00", f.kind, f.sum, name)
		if venv && generated(name, f.kind) {
			continue
		}
		if venv && path.Dir(name) == "bin" {
			if f.kind, f.sum, err = fingerprint(f.path, true); err != nil {
				return Digests{}, err
			}
		}
		fmt.Fprintf(portable, "%s %x %s\x00", f.kind, f.sum, name)
	}
	return Digests{fmt.Sprintf("sha256:%x", portable.Sum(nil)), fmt.Sprintf("sha256:%x", whole.Sum(nil))}, nil
}

// DigestOf is the digest of files and trees that were not fetched, each named
// by its path from base.
func DigestOf(base string, paths []string) (string, error) {
	whole := sha256.New()
	for _, top := range paths {
		all, err := fingerprints(top)
		if err != nil {
			return "", err
		}
		for _, f := range all {
			name, _ := filepath.Rel(base, f.path) // both are absolute
			fmt.Fprintf(whole, "%s %x %s\x00", f.kind, f.sum, name)
		}
	}
	return fmt.Sprintf("sha256:%x", whole.Sum(nil)), nil
}

type hashedFile struct {
	path, kind string
	sum        []byte
}

// fingerprints returns all but the folders at or below top, in the order of a walk.
// It reads on several cores, as a start can be waiting.
func fingerprints(top string) (all []hashedFile, err error) {
	err = filepath.WalkDir(top, func(file string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all = append(all, hashedFile{path: file})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var readers sync.WaitGroup
	errs := make([]error, min(runtime.GOMAXPROCS(0), 8))
	for n := range errs {
		readers.Go(func() {
			for i := n; i < len(all) && errs[n] == nil; i += len(errs) {
				all[i].kind, all[i].sum, errs[n] = fingerprint(all[i].path, false)
			}
		})
	}
	readers.Wait()
	return all, cmp.Or(errs...)
}

// generated reports whether a file of a virtual environment holds this machine's
// paths or times. Bytecode is ours: a package's own is deleted.
func generated(name, kind string) bool {
	dir, base := path.Split(name)
	switch {
	case dir == "bin/":
		return kind == "link" || strings.HasPrefix(strings.ToLower(base), "activate")
	case strings.HasSuffix(dir, ".dist-info/"):
		return base == "RECORD" || base == "uv_cache.json" || base == "uv_build.json" || base == "direct_url.json"
	}
	return name == "pyvenv.cfg" || strings.HasSuffix(dir, "/__pycache__/")
}

// A tree is thousands of small files, and a start can wait for its digest.
var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// fingerprint hashes a file's content or a link's target. With relocate, the
// tree's own path is left out of a script's first lines.
func fingerprint(file string, relocate bool) (kind string, sum []byte, err error) {
	hash := sha256.New()
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return "", nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		hash.Write([]byte(target))
		return "link", hash.Sum(nil), err
	case !info.Mode().IsRegular():
		return "", nil, fmt.Errorf("%q is neither a file nor a link", file)
	}
	f, err := files.Open(files.NoFollow, file)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	var content io.Reader = f
	if relocate {
		buffered := bufio.NewReader(f)
		for range 2 {
			line, _ := buffered.ReadSlice('\n') // the copy below meets the same error
			hash.Write([]byte(strings.ReplaceAll(string(line), filepath.Dir(file), "")))
		}
		content = buffered
	}
	if kind = "file"; info.Mode()&0o100 != 0 {
		kind = "exec"
	}
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{content}, buffer[:]) // a file's WriteTo would make its own
	return kind, hash.Sum(nil), err
}
