package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	archive "github.com/moby/go-archive"
)

const (
	maxPath  = 1024
	maxDepth = 64
)

// An extractor writes one layer. securejoin finds each entry's folder, taking the
// image's links as lying inside root, and Docker's go-archive writes the entry
// there. Nothing else writes to root meanwhile.
type extractor struct {
	root string
	left *budget

	spelled, folder string               // of the last entry; folder holds no link
	own             map[string]time.Time // what this layer has made, by real path; a folder's with its time
}

func extract(root string, entries *tar.Reader, left *budget) error {
	x := &extractor{root: root, left: left, own: map[string]time.Time{root: {}}}
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return x.dateFolders()
		} else if err != nil {
			return err
		}
		if err := x.add(h, entries); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
}

func (x *extractor) add(given *tar.Header, content io.Reader) error {
	h := plain(given)
	if err := x.spend(1, h.Size); err != nil || h.Typeflag == 0 || h.Name == "/" {
		return err
	}
	if err := x.enter(path.Dir(h.Name)); err != nil {
		return err
	}
	name := path.Base(h.Name)
	real := path.Join(x.folder, name)
	if err := checkPath(real[len(x.root):]); err != nil {
		return err
	}
	switch deleted, isWhiteout := strings.CutPrefix(name, archive.WhiteoutPrefix); {
	case name == archive.WhiteoutOpaqueDir:
		return x.removeLower(x.folder)
	case isWhiteout && (deleted == "" || deleted == "." || deleted == ".."):
		return errors.New("it deletes no name")
	case isWhiteout:
		return x.removeLower(path.Join(x.folder, deleted))
	}
	if x.own[real] = (time.Time{}); h.Typeflag == tar.TypeDir {
		x.own[real] = h.ModTime
	}
	// The library walks each path several times, so it is given the shortest.
	dest := x.folder
	if h.Name = name; h.Typeflag == tar.TypeLink {
		target := path.Join("/", h.Linkname)
		folder, err := x.resolve(path.Dir(target))
		if err != nil {
			return err
		}
		dest, h.Name, h.Linkname = x.root, real[len(x.root):], path.Join(folder, path.Base(target))[len(x.root):]
	}
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(h); err != nil {
		return err
	}
	padding := bytes.NewReader(make([]byte, -h.Size&511))
	_, err := archive.UnpackLayer(dest, io.MultiReader(&header, io.LimitReader(content, h.Size), padding), &archive.TarOptions{NoLchown: true})
	if err != nil || h.Typeflag != tar.TypeLink {
		return err
	}
	// Each name of a file is read for the tree's digest, and is a copy in a volume.
	linked, err := os.Lstat(real)
	if err != nil {
		return err
	}
	return x.spend(0, linked.Size())
}

// plain returns an entry below "/" with no owner, set-id bit or attribute, which
// its user can read and remove. One to leave out has no type.
func plain(given *tar.Header) *tar.Header {
	h := &tar.Header{Name: path.Join("/", given.Name), Mode: given.Mode&0o1777 | 0o400, ModTime: given.ModTime}
	switch given.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		h.Typeflag, h.Size = tar.TypeReg, given.Size
	case tar.TypeDir:
		h.Typeflag, h.Mode = tar.TypeDir, h.Mode|0o700
	case tar.TypeLink, tar.TypeSymlink:
		h.Typeflag, h.Linkname = given.Typeflag, given.Linkname
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		h.Typeflag = tar.TypeReg // an empty file, which a hard link can still name
	}
	return h
}

func checkPath(name string) error {
	if len(name) > maxPath || strings.Count(name, "/") > maxDepth {
		return fmt.Errorf("a path may have %d bytes and %d names", maxPath, maxDepth)
	}
	return nil
}

func (x *extractor) spend(names int, size int64) error {
	if x.left.names -= names; x.left.names < 0 {
		return &Failure{fmt.Sprintf("the image has over %d files", limits.names), errors.New("that is the limit")}
	} else if x.left.bytes -= size; x.left.bytes < 0 {
		return tooLarge()
	}
	return nil
}

// enter finds a folder, and makes it if the archive has left it out.
func (x *extractor) enter(spelled string) (err error) {
	if spelled == x.spelled {
		return nil
	}
	if x.folder, err = x.resolve(spelled); err != nil {
		return err
	}
	implied := 0
	for dir := x.folder; !x.owns(dir); dir = path.Dir(dir) {
		x.own[dir] = time.Time{}
		implied++
	}
	if x.spelled, err = spelled, x.spend(implied, 0); err != nil {
		return err
	}
	return os.MkdirAll(x.folder, 0o755)
}

// resolve returns a folder's real path, which holds no link.
func (x *extractor) resolve(spelled string) (string, error) {
	if err := checkPath(spelled); err != nil {
		return "", err
	}
	real, err := securejoin.SecureJoinVFS(x.root, spelled, metered{x.left})
	if err != nil {
		return "", err
	}
	return real, checkPath(real[len(x.root):])
}

// metered charges for each link that is followed. One chain can take half a
// million steps, and every entry could lead through it.
type metered struct{ left *budget }

func (metered) Lstat(name string) (os.FileInfo, error) { return os.Lstat(name) }

func (m metered) Readlink(name string) (string, error) {
	target, err := os.Readlink(name)
	if m.left.detours -= 1 + strings.Count(target, "/"); m.left.detours < 0 {
		return "", &Failure{"the image's files lie behind too many symbolic links", fmt.Errorf("those may have %d names in all", limits.detours)}
	}
	return target, err
}

func (x *extractor) owns(real string) bool {
	_, made := x.own[real]
	return made
}

// removeLower is a whiteout. It spares this layer's own entries, whatever the archive's order.
func (x *extractor) removeLower(real string) error {
	if !x.owns(real) {
		return os.RemoveAll(real)
	} else if info, err := os.Lstat(real); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(real)
	for _, entry := range entries {
		if err = x.spend(1, 0); err == nil { // or whiteouts could have the same names searched without end
			err = x.removeLower(path.Join(real, entry.Name()))
		}
		if err != nil {
			break
		}
	}
	return err
}

// dateFolders comes last, since each entry changes its folder's time. Caches of fonts go by that.
func (x *extractor) dateFolders() error {
	root, err := os.OpenRoot(x.root)
	if err != nil {
		return err
	}
	for real, modified := range x.own {
		if !modified.IsZero() {
			_ = root.Chtimes("."+real[len(x.root):], modified, modified) // a later entry may have replaced it
		}
	}
	return root.Close()
}
