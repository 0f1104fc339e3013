package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// inTree moves to a new folder, with a file, a FIFO, and links.
func inTree(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(dir)
	err = errors.Join(err, os.MkdirAll("a/b", 0o700), os.WriteFile("a/file", []byte("text"), 0o600), syscall.Mkfifo("fifo", 0o600))
	for link, target := range map[string]string{"deep": "a/b", "full": dir + "/deep", "link": "a/file", "null": os.DevNull, "loop": "loop", "broken": "a/gone"} {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReadTakesAPipeOnlyByItsOwnName(t *testing.T) {
	inTree(t)
	r, w, _ := os.Pipe()
	defer r.Close()
	pipe := fmt.Sprint("/dev/fd/", r.Fd())
	_, err := w.WriteString("text")
	if err := errors.Join(err, w.Close(), os.Symlink(pipe, "planted")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"fifo", "planted", "a", "/dev/zero"} {
		if _, err := Read(path, 4); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := ReadRegular(os.OpenFile, pipe, 4); !errors.Is(err, ErrNotRegular) {
		t.Errorf("ReadRegular of a pipe: %v", err)
	}
	for path, want := range map[string]string{"link": "text", pipe: "text", "null": ""} {
		if got, err := Read(path, 4); err != nil || got == nil || string(got) != want {
			t.Errorf("%s: %q, %v", path, got, err)
		}
	}
}

func TestReadIsBoundedAndKeepsItsCallersLinkRule(t *testing.T) {
	inTree(t)
	if got, err := Read("a/file", 3); string(got) != "tex" || err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Errorf("past the limit: %q, %v", got, err)
	}
	if _, err := ReadRegular(NoFollow, "link", 4); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("NoFollow: %v", err)
	}
	if got, err := ReadRegular(NoFollow, "full/../file", 4); string(got) != "text" {
		t.Errorf("NoFollow, with links before the last name: %v", err)
	}
}

func TestUTF8(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		if got := UTF8([]byte(saved)); string(got) != "é" {
			t.Errorf("%q became %q", saved, got)
		}
	}
}

func TestResolve(t *testing.T) {
	dir := inTree(t)
	deep, full := Link{dir + "/deep", "a/b"}, Link{dir + "/full", dir + "/deep"}
	for path, want := range map[string]Route{
		"a/./file":      {Real: "/a/file"},
		"full/../file":  {Real: "/a/file", Links: []Link{full, deep}},
		dir + "/deep/":  {Real: "/a/b", Links: []Link{deep}},
		"deep/new/more": {Real: "/a/b/new/more", Links: []Link{deep}, Err: fs.ErrNotExist},
		"broken/more":   {Real: "/a/gone/more", Links: []Link{{dir + "/broken", "a/gone"}}, Err: fs.ErrNotExist},
		"loop":          {Real: "/loop", Links: slices.Repeat([]Link{{dir + "/loop", "loop"}}, maxLinks), Err: syscall.ELOOP},
	} {
		if got := Resolve(dir, path); got.Real != dir+want.Real || !slices.Equal(got.Links, want.Links) || !errors.Is(got.Err, want.Err) {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}
