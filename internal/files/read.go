// Package files is how stockade compares paths, follows links, replaces a file and
// reads one that somebody else named. A read is bounded, and never waits for a FIFO
// that lies in the file's place.
package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotRegular is the cause where a path leads to a folder, FIFO or device.
var ErrNotRegular = errors.New("it is not a regular file")

// An Opener says which links are followed: all by [os.OpenFile], all but the
// last by [NoFollow], and those that stay inside by [os.Root.OpenFile].
type Opener func(path string, flag int, perm fs.FileMode) (*os.File, error)

// NoFollow fails with ELOOP if the path's last name is a link.
func NoFollow(path string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag|syscall.O_NOFOLLOW, perm)
}

// Open opens a regular file for reading.
func Open(open Opener, path string) (*os.File, error) {
	f, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrNotRegular}
	}
	return f, nil
}

// ReadRegular returns a regular file. Of one larger than limit it returns the
// first limit bytes, and an error. Every error is an [*fs.PathError].
func ReadRegular(open Opener, path string, limit int64) ([]byte, error) {
	f, err := Open(open, path)
	if err != nil {
		return nil, err
	}
	return drain(f, limit)
}

// Read is [ReadRegular] for a path that the user gave. That can also lead to
// /dev/null, or name a pipe from their shell, as /dev/stdin and <(COMMAND) do.
// A link to such a pipe does not count: a server could have made it.
func Read(path string, limit int64) ([]byte, error) {
	if dir := filepath.Dir(path); path == "/dev/stdin" || dir == "/dev/fd" || dir == "/proc/self/fd" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		return drain(f, limit)
	}
	data, err := ReadRegular(os.OpenFile, path, limit)
	if errors.Is(err, ErrNotRegular) {
		if end, _ := filepath.EvalSymlinks(path); end == os.DevNull {
			return []byte{}, nil
		}
	}
	return data, err
}

// ReadText is [Read] for a file that a person saved, which it returns as UTF-8.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	return UTF8(data), nil
}

// UTF8 drops a byte order mark, and converts text that has one from UTF-16.
func UTF8(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data) // these decoders replace what is invalid
	return data
}

func drain(f *os.File, limit int64) ([]byte, error) {
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return data[:limit], &fs.PathError{Op: "read", Path: f.Name(), Err: fmt.Errorf("the file is larger than %d MiB", limit>>20)}
	}
	return data, err
}
