package image

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"stockade/internal/files"
)

// share replaces each file of root with a hard link to its twin at the same path
// of other, if there is one. Whatever fails only costs space.
func share(root, other string) {
	spare := filepath.Join(root, "../link")
	defer os.Remove(spare)
	a, b := make([]byte, bufferSize), make([]byte, bufferSize)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		twin := other + path[len(root):]
		theirs, err := os.Lstat(twin)
		if entry.IsDir() && (err != nil || !theirs.IsDir()) {
			return fs.SkipDir // so no link of the other image is followed
		} else if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		ours, err := entry.Info()
		if err != nil || ours.Mode() != theirs.Mode() || ours.Size() != theirs.Size() || !ours.ModTime().Equal(theirs.ModTime()) || os.SameFile(ours, theirs) {
			return nil
		}
		if sameContent(path, twin, a, b) && os.Link(twin, spare) == nil {
			_ = os.Rename(spare, path)
		}
		return nil
	})
}

func sameContent(path, twin string, a, b []byte) bool {
	ours, err := files.Open(files.NoFollow, path)
	if err != nil {
		return false
	}
	defer ours.Close()
	theirs, err := files.Open(files.NoFollow, twin)
	if err != nil {
		return false
	}
	defer theirs.Close()
	for {
		n, err := io.ReadFull(ours, a)
		if m, _ := io.ReadFull(theirs, b); !bytes.Equal(a[:n], b[:m]) {
			return false
		} else if err != nil {
			return err == io.EOF || err == io.ErrUnexpectedEOF
		}
	}
}
