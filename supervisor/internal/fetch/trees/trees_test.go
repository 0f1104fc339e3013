package trees

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const fixtureKey = "0123456789abcdef0123"

// fixture is a store of the first format. Its digests were made with sha256sum,
// from the definition in docs/packages.md.
func fixture(t *testing.T) (s Store, files string) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s = Store{Cache: dir + "/cache", State: dir + "/state"}
	return s, filepath.Join(s.Dir(), fixtureKey+"-1/files")
}

func TestVersion1StillOpens(t *testing.T) {
	s, _ := fixture(t)
	must(t, s.Collect())
	locked, err := s.Locked("demo", fixtureKey)
	must(t, err)
	must(t, s.Verify(locked))
	if pkg := locked.Packages[0]; pkg.Name != "demo" || pkg.Version != "1.0.0" || pkg.Default != "demo" {
		t.Errorf("%+v", locked)
	}
}

func TestEveryKindOfChangeShows(t *testing.T) {
	for name, change := range map[string]func(dir string) error{
		"content": func(dir string) error { return os.WriteFile(dir+"/data", []byte("other"), 0o644) },
		"mode":    func(dir string) error { return os.Chmod(dir+"/data", 0o755) },
		"name":    func(dir string) error { return os.Rename(dir+"/data", dir+"/date") },
		"added":   func(dir string) error { return os.WriteFile(dir+"/bin/new", nil, 0o644) },
		"removed": func(dir string) error { return os.Remove(dir + "/link") },
		"target":  func(dir string) error { return errors.Join(os.Remove(dir+"/link"), os.Symlink("bin", dir+"/link")) },
	} {
		s, files := fixture(t)
		must(t, change(files))
		if err := s.Verify(s.Locks()[0].Record); !errors.Is(err, ErrAltered) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnEnvironmentsDigestIsTheSameWhereverItLies(t *testing.T) {
	at := func(dir string) Digests {
		must(t, errors.Join(os.Mkdir(dir+"/bin", 0o755), os.WriteFile(dir+"/pyvenv.cfg", []byte(dir), 0o644),
			os.Symlink(dir+"/python3", dir+"/bin/python"), os.WriteFile(dir+"/bin/demo", []byte("#!"+dir+"/bin/python\ncode"), 0o755)))
		d, err := digest(dir)
		must(t, err)
		return d
	}
	if a, b := at(t.TempDir()), at(t.TempDir()); a.Digest != b.Digest || a.Seal == b.Seal {
		t.Errorf("%v and %v", a, b)
	}
}

func TestTheSealCoversWhatTheDigestLeavesOut(t *testing.T) {
	s, _ := fixture(t)
	tree, err := s.Begin("venv", "")
	must(t, err)
	defer tree.Close()
	must(t, errors.Join(os.WriteFile(tree.Files+"/pyvenv.cfg", []byte("home = /usr/bin"), 0o644), tree.Commit(), s.Verify(tree.Record)))
	must(t, os.WriteFile(tree.Files+"/pyvenv.cfg", []byte("home = /tmp"), 0o644))
	if err := s.Verify(tree.Record); !errors.Is(err, ErrAltered) {
		t.Errorf("got %v", err)
	}
}

func TestALockThatCannotBeReadIsNoMissingLock(t *testing.T) {
	for text, want := range map[string]string{`{"version":2,"id":"a"}`: "newer stockade", `{"version":1,"id":"../a"}`: "damaged", `{"ver`: "damaged"} {
		s, _ := fixture(t)
		must(t, os.WriteFile(s.lockFile("demo", fixtureKey), []byte(text), 0o600))
		if _, err := s.Locked("demo", fixtureKey); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestCollect(t *testing.T) {
	s, _ := fixture(t)
	finished := func(key string, age time.Duration) *Tree {
		tree, err := s.Begin(key, "source")
		must(t, err)
		must(t, tree.Commit())
		tree.Fetched = tree.Fetched.Add(-age)
		must(t, write(filepath.Join(tree.Files, "../record.json"), tree.Record))
		return tree
	}
	building, err := s.Begin("building", "")
	must(t, err)
	defer building.Close()
	abandoned, err := s.Begin("abandoned", "")
	must(t, errors.Join(err, os.WriteFile(abandoned.Files+"/a", nil, 0o400), os.Chmod(abandoned.Files, 0o500)))
	waiting, unwanted := finished("waiting", 0), finished("unwanted", 2*fresh)
	idle, replaced := finished("idle", 2*stale), finished("replaced", 2*stale)
	longAgo := time.Now().Add(-2 * stale)
	for server, tree := range map[string]*Tree{"idle": idle, "demo": replaced} {
		must(t, errors.Join(s.Lock(server, tree), os.Chtimes(s.lockFile(server, tree.Key), longAgo, longAgo)))
	}
	for _, tree := range []*Tree{abandoned, waiting, unwanted, idle, replaced} {
		tree.Close()
	}
	must(t, s.Collect())
	for tree, kept := range map[*Tree]bool{building: true, waiting: true, idle: true, abandoned: false, unwanted: false, replaced: false} {
		if _, err := os.Stat(tree.Files); (err == nil) != kept {
			t.Errorf("%s: want kept=%v", tree.Key, kept)
		}
	}
}
