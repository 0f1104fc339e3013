package pathcheck

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"stockade/internal/files"
	"stockade/sandbox/internal/layout"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func fill(t *testing.T, dir string, count int) {
	must(t, os.MkdirAll(dir, 0o700))
	for i := range count {
		must(t, os.WriteFile(fmt.Sprint(dir, "/", i), []byte("x"), 0o600))
	}
}

// checkerIn takes the host's own folders for the sandbox's.
func checkerIn(t *testing.T, top string, write ...string) *Checker {
	must(t, os.MkdirAll(top+"/home", 0o700), os.MkdirAll(top+"/work", 0o700))
	l, err := layout.Build(&layout.Request{Dir: top + "/work", Home: top + "/home", Write: write, HistoryDir: t.TempDir(), Skipped: func(string, string) {}})
	must(t, err)
	c, err := New(l, "", false)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestLongPathsInScratchSpaceCostLittleMemory(t *testing.T) {
	top := files.Real(t.TempDir())
	c := checkerIn(t, top)
	fill(t, top+"/home"+strings.Repeat("/"+strings.Repeat("a", 250), 15), 2000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	notes := c.Check(Work{})
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 20<<20 || len(notes) == 0 || notes[0].Reason != NotSaved {
		t.Errorf("it took %d MiB, and found %.200v", spent>>20, notes)
	}
}

func TestOnlySoManyProtectedFilesAreSoughtInAnIndex(t *testing.T) {
	top := files.Real(t.TempDir())
	fill(t, top+"/work/.husky", 500)
	must(t, os.Mkdir(top+"/work/.git", 0o700), os.WriteFile(top+"/work/.git/index", nil, 0o600))
	if trees := checkerIn(t, top, top+"/work").tracked(); len(trees) != 1 || len(trees[0].files) > 128 {
		t.Errorf("it follows %d work trees, or too many files", len(trees))
	}
}
