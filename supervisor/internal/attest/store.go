package attest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stockade/internal/files"
)

// The folders of a [Root].
const (
	keysDir      = "keys"
	revokedDir   = "keys/revoked"
	manifestsDir = "manifests"
)

// A Root is a folder with keys/, keys/revoked/ and manifests/ in it.
type Root struct {
	Dir string
	// Vet, if set, may refuse each path. It says fs.ErrNotExist of an absent one.
	Vet func(path string) error
}

// A Store is the keys and manifests of some roots.
type Store struct {
	Keys      Keyring
	Manifests []Filed
}

// A Filed is a manifest's file. One with an Err approves nothing.
type Filed struct {
	Manifest
	File string
	Err  error
}

// Load fails for a key that cannot be read, which may be a revocation.
func Load(root Root) (s Store, err error) {
	err = errors.Join(
		root.each(keysDir, []string{".pem", ".pub"}, func(path string) error { return s.addKeys(path, false) }),
		root.each(revokedDir, nil, func(path string) error { return s.addKeys(path, true) }),
		root.each(manifestsDir, []string{".json"}, func(path string) error {
			s.Manifests = append(s.Manifests, ReadManifest(path))
			return nil
		}))
	if err != nil {
		return Store{}, err
	}
	return s, nil
}

// With returns what two stores hold together.
func (s Store) With(other Store) Store {
	return Store{slices.Concat(s.Keys, other.Keys), slices.Concat(s.Manifests, other.Manifests)}
}

// ReadManifest reads one, wherever it lies.
func ReadManifest(path string) Filed {
	filed := Filed{File: path}
	text, err := files.ReadText(path, MaxFile)
	if filed.Err = err; err == nil {
		filed.Manifest, filed.Err = ParseManifest(text)
	}
	return filed
}

func (s *Store) addKeys(path string, revoked bool) error {
	keys, err := ReadKeys(path)
	for _, key := range keys {
		key.Revoked = revoked
		s.Keys = append(s.Keys, key)
	}
	return err
}

// each visits the files with these extensions, or with none given all.
func (r Root) each(folder string, extensions []string, visit func(path string) error) error {
	vet := r.Vet
	if vet == nil {
		vet = files.Present
	}
	dir := filepath.Join(r.Dir, folder)
	if err := vet(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name, path := strings.ToLower(e.Name()), filepath.Join(dir, e.Name())
		unfinished := name[0] == '.' || strings.Contains(name, ".dpkg-") || strings.Contains(name, ";") // as rsync, dpkg and rpm name theirs
		if unfinished || extensions != nil && !slices.Contains(extensions, filepath.Ext(name)) {
			continue
		}
		if err := vet(path); err != nil {
			return err
		}
		if err := visit(path); err != nil {
			return err
		}
	}
	return nil
}

// Stamp changes whenever [Load] might give something else, and reads no file.
func Stamp(roots ...Root) string {
	var stamp strings.Builder
	note := func(path string) error {
		// A reproducible package can leave the mtime as it was, and two writes can share a ctime.
		if stat := new(syscall.Stat_t); syscall.Stat(path, stat) == nil {
			fmt.Fprintln(&stamp, path, stat.Ino, stat.Ctim, stat.Size)
		}
		return nil
	}
	for _, root := range roots {
		root.Vet = nil
		for _, folder := range []string{keysDir, revokedDir, manifestsDir} {
			_ = note(filepath.Join(root.Dir, folder))
			fmt.Fprintln(&stamp, root.each(folder, nil, note))
		}
	}
	return stamp.String()
}
